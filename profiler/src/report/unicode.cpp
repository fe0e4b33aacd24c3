#include "report/unicode.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>

namespace tenscope::detail {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

bool is_surrogate(char32_t code) { return code >= 0xD800 && code < 0xE000; }

/// The code point that `text` starts with, and its length in bytes.
std::pair<char32_t, size_t> first_code(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) return {lead, 1};
  if (length == 1 || length > 4 || length > text.size()) return {kReplacement, 1};
  char32_t code = lead & (0x7F >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xC0) != 0x80) return {kReplacement, 1};
    code = code << 6 | (text[i] & 0x3F);
  }
  constexpr std::array<char32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};
  if (code < kLeast[length] || code > 0x10FFFF || is_surrogate(code)) return {kReplacement, 1};
  return {code, length};
}

}  // namespace

std::u32string decode_utf8(std::string_view text) {
  std::u32string codes;
  while (!text.empty()) {
    const auto [code, length] = first_code(text);
    codes += code;
    text.remove_prefix(length);
  }
  return codes;
}

std::string encode_utf8(std::u32string_view text) {
  std::string bytes;
  for (const char32_t code : text) {
    const int trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    constexpr std::array<char32_t, 4> kLead = {0, 0xC0, 0xE0, 0xF0};
    bytes += static_cast<char>(kLead[trailing] | code >> (6 * trailing));
    for (int i = trailing - 1; i >= 0; --i) {
      bytes += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
    }
  }
  return bytes;
}

// The main blocks only: wcwidth knows them all, but depends on the locale.
int display_width(char32_t code) {
  const auto within = [code](char32_t first, char32_t last) {
    return code >= first && code <= last;
  };
  if (within(0x300, 0x36F) || within(0x200B, 0x200D) || within(0xFE00, 0xFE0F)) return 0;
  const bool wide = within(0x1100, 0x115F) || within(0x2E80, 0xA4CF) || within(0xAC00, 0xD7A3) ||
                    within(0xF900, 0xFAFF) || within(0xFF01, 0xFF60) || within(0x1F300, 0x1FAFF) ||
                    within(0x20000, 0x3FFFD);
  return wide ? 2 : 1;
}

}  // namespace tenscope::detail
