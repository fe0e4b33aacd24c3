// What a file really is, for the error that follows when it is not what was asked for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tenscope::detail {

/// How much of a file `recognise_file` wants to see.
inline constexpr int64_t kFileHeadBytes = 512;

inline constexpr std::string_view kJpegSignature = "\xff\xd8\xff";
inline constexpr std::string_view kPngSignature = "\x89PNG\r\n\x1a\n";

/// Names a file from its first bytes, in words that complete "The file is ...": "empty", "a web
/// page", "a WebP image". A stand-in for the real file comes with the way to get that file.
/// Some signatures are only two bytes long, so ask only about a file that was already refused.
std::optional<std::string> recognise_file(std::string_view head);

}  // namespace tenscope::detail
