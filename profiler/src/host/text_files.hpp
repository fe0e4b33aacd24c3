// Reading the small text files of /proc and /sys.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenscope::detail {

/// Empty if the file cannot be read. Stops after `most_bytes`.
std::optional<std::string> read_text(const std::filesystem::path& path,
                                     size_t most_bytes = size_t{1} << 24);

std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);

/// Such numbers can be added up, or multiplied by 1024, without overflow.
inline constexpr int64_t kMostOfASize = (int64_t{1} << 53) - 1;

/// The number that `text` starts with, after any blanks, if it is from 0 to `most`. The kernel
/// writes "no limit" as -1 or as a number near 2^63.
std::optional<int64_t> leading_integer(std::string_view text, int64_t most = kMostOfASize);
std::optional<int64_t> read_integer(const std::filesystem::path& path);

/// The rest of the first line that reads "key: rest" or "key rest".
std::optional<std::string_view> value_of(std::string_view text, std::string_view key);
std::optional<int64_t> integer_of(std::string_view text, std::string_view key,
                                  int64_t most = kMostOfASize);

}  // namespace tenscope::detail
