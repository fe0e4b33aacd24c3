// Facts about the host. `root` stands for "/", so that tests can plant the files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tenscope::detail {

std::string cpu_name(const std::filesystem::path& root = "/");

/// The cores that affinity and the cgroup quota allow. A fraction of a core is left out, since
/// using it gets the process throttled; the answer is at least 1.
int usable_cores();

/// The numbers of the CPUs that this thread's affinity allows; empty if it cannot be read.
std::vector<int> allowed_cpus();

/// The tightest CPU quota of this process's cgroup and its parents.
std::optional<double> cgroup_quota_cores(const std::filesystem::path& root = "/");

/// What this process can still take: the least that the system, its cgroups and its limits on
/// address space and data allow.
std::optional<int64_t> available_memory_bytes();
std::optional<int64_t> available_memory_bytes(const std::filesystem::path& root);

/// What this process can still take before a cgroup's `memory.high` slows it down.
std::optional<int64_t> unthrottled_memory_bytes(const std::filesystem::path& root = "/");

std::optional<int64_t> resident_bytes(const std::filesystem::path& root = "/");
std::optional<int64_t> peak_resident_bytes(const std::filesystem::path& root = "/");

/// User and system time of all threads.
std::optional<int64_t> process_cpu_ns();

/// Running totals.
struct Throttling {
  int64_t periods = 0;
  int64_t throttled_periods = 0;
  int64_t throttled_ns = 0;
};

/// Of the cgroup with the tightest quota; zeros if none has a quota, empty if none can be read.
std::optional<Throttling> cgroup_throttling(const std::filesystem::path& root = "/");

/// The user's folder for what tenscope can make again. It may not exist yet.
std::filesystem::path cache_folder();

struct CacheLevel {
  int level = 0;
  int64_t size_bytes = 0;
  int shared_by_cpus = 1;
};

/// The first CPU's data and unified caches, nearest first.
std::vector<CacheLevel> cache_levels(const std::filesystem::path& root = "/");

}  // namespace tenscope::detail
