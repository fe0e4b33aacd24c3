// The limits of this process's control groups, in version 1 or 2.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace tenscope::detail {

/// The least room that a memory limit leaves, counting file cache as room.
std::optional<int64_t> cgroup_memory_headroom(const std::filesystem::path& root);

}  // namespace tenscope::detail
