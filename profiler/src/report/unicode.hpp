#pragma once

#include <string>
#include <string_view>

namespace tenscope::detail {

/// A file's bytes without their byte-order mark, converted if the mark says UTF-16.
std::string to_utf8(std::string_view bytes);

/// The code points of UTF-8 text, with U+FFFD for each byte that is not valid.
std::u32string decode_utf8(std::string_view text);
std::string encode_utf8(std::u32string_view text);

/// Columns on a terminal: two for East Asian characters and emoji, none for combining marks.
int display_width(char32_t code);

}  // namespace tenscope::detail
