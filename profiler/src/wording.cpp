#include "tenscope/detail/wording.hpp"

#include <fmt/core.h>

namespace tenscope::detail {

std::string shortened(std::string_view text) {
  size_t length = 300;
  if (text.size() <= length) return std::string(text);
  // Not in the middle of a character of UTF-8.
  while (length > 0 && (text[length] & 0xC0) == 0x80) --length;
  return std::string(text.substr(0, length)) + "...";
}

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char c : shortened(text)) {
    const auto code = static_cast<uint8_t>(c);
    result += code < ' ' || code == 0x7F ? fmt::format("\\x{:02x}", code) : std::string(1, c);
  }
  return result + '"';
}

}  // namespace tenscope::detail
