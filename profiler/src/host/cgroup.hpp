// The limits of this process's control groups, in version 1 or 2.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "tenscope/detail/system.hpp"

namespace tenscope::detail {

/// Finds the group with the tightest quota once, since that costs far more than a reading.
class ThrottlingSource {
 public:
  explicit ThrottlingSource(const std::filesystem::path& root);

  /// As `cgroup_throttling`.
  std::optional<Throttling> read() const;

 private:
  bool mounted_ = false;
  bool version1_ = false;
  std::filesystem::path stat_file_;  // empty if there is no quota
};

/// The least room that a memory limit leaves, counting file cache as room.
std::optional<int64_t> cgroup_memory_headroom(const std::filesystem::path& root);

}  // namespace tenscope::detail
