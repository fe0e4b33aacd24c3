// Pieces of the messages that every room writes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tenscope::detail {

/// "11.2 MiB"
std::string format_bytes(double bytes);
inline std::string format_bytes(int64_t bytes) { return format_bytes(static_cast<double>(bytes)); }

/// `text`, or its first few hundred bytes and "...".
std::string shortened(std::string_view text);

/// What a user gave, in quotes and fit for a message: shortened, and with control characters
/// spelled as \x0d.
std::string in_quotes(std::string_view text);

}  // namespace tenscope::detail
