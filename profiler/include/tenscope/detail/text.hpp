// Text helpers that every module uses.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tenscope/error.hpp"

namespace tenscope::detail {

/// "11.2 MiB"
std::string format_bytes(double bytes);
inline std::string format_bytes(int64_t bytes) { return format_bytes(static_cast<double>(bytes)); }

/// `text`, or its first few hundred bytes and "...".
std::string shortened(std::string_view text);

/// What `in_quotes` puts between its quotes.
std::string escaped(std::string_view text);

/// As C++ source.
std::string string_literal(std::string_view text);

/// The first few of `names`, each `in_quotes`, and how many more there are.
std::string some_in_quotes(const std::vector<std::string>& names);

/// The fewest insertions, deletions and replacements that turn `a` into `b`.
size_t edit_distance(std::string_view a, std::string_view b);

/// A text file's bytes as UTF-8 without a byte order mark. Windows tools often save UTF-16. The
/// text ends early at an invalid character, which leaves the error to the parser.
std::string text_as_utf8(std::string_view bytes);

}  // namespace tenscope::detail
