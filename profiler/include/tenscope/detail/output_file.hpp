// A file that a user asked us to write. Errors are `InvalidInput`, and name the path.
#pragma once

#include <filesystem>
#include <string_view>

namespace tenscope::detail {

/// Throws if `write_file` could not write there. Leaves what is at the path untouched.
void check_writable(const std::filesystem::path& path);

/// Replaces a regular file atomically, keeping its permissions, and follows symbolic links.
/// Devices, pipes and open descriptors (/dev/stdout) are just written.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace tenscope::detail
