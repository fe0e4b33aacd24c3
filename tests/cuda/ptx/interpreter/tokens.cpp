#include "tokens.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <string>

#include "ptx.hpp"

namespace tenscope::testing::ptx {
namespace {

bool is_in_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$' || c == '%';
}

size_t token_length(std::string_view text) {
  if (text.empty()) return 0;
  if (text[0] == '"') return std::min(text.find('"', 1), text.size() - 1) + 1;
  const bool is_directive = text[0] == '.';
  if (!is_directive && !is_in_word(text[0])) return 1;
  size_t length = 1;
  while (length < text.size()) {
    if (is_in_word(text[length]) || (text[length] == '.' && !is_directive)) {
      ++length;
    } else if (text.substr(length).starts_with("::")) {
      length += 2;
    } else {
      break;
    }
  }
  return length;
}

}  // namespace

std::string_view Tokens::next() {
  if (at_end()) fail("more text");
  const std::string_view token = token_;
  advance();
  return token;
}

bool Tokens::accept(std::string_view token) {
  if (token_ != token) return false;
  advance();
  return true;
}

void Tokens::expect(std::string_view token) {
  if (!accept(token)) fail(token);
}

void Tokens::skip_past(std::string_view token) {
  while (!accept(token)) next();
}

uint64_t Tokens::number() {
  const bool negative = accept("-");
  std::string_view digits = token_;
  if (digits.ends_with('U')) digits.remove_suffix(1);
  const bool is_hexadecimal = digits.starts_with('0') && digits.find_first_of("xXfFdD") == 1;
  if (is_hexadecimal) digits.remove_prefix(2);
  uint64_t value = 0;
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, value, is_hexadecimal ? 16 : 10).ptr != end) {
    fail("an integer or a hexadecimal float");
  }
  next();
  return negative ? -value : value;
}

void Tokens::fail(std::string_view expected) const {
  throw Fault("line " + std::to_string(line_) + " has \"" + std::string(token_) +
              "\" in place of " + std::string(expected));
}

void Tokens::skip_blanks_and_comments() {
  while (!rest_.empty()) {
    size_t length = 1;
    if (rest_.starts_with("//")) {
      length = std::min(rest_.find('\n'), rest_.size());
    } else if (std::isspace(static_cast<unsigned char>(rest_[0])) == 0) {
      return;
    }
    if (rest_[0] == '\n') ++line_;
    rest_.remove_prefix(length);
  }
}

void Tokens::advance() {
  skip_blanks_and_comments();
  token_ = rest_.substr(0, token_length(rest_));
  rest_.remove_prefix(token_.size());
}

}  // namespace tenscope::testing::ptx
