#pragma once

#include <string>
#include <string_view>

namespace tenscope::detail {

/// The code points of UTF-8 text, with U+FFFD for each byte that is not valid.
std::u32string decode_utf8(std::string_view text);
std::string encode_utf8(std::u32string_view text);

/// Columns on a terminal: two for East Asian characters and emoji, none for combining marks.
int display_width(char32_t code);

}  // namespace tenscope::detail
