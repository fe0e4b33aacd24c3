#include "tenscope/detail/system.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <thread>

#include "host/cgroup.hpp"
#include "host/text_files.hpp"

namespace tenscope::detail {
namespace {

namespace fs = std::filesystem;

std::optional<int64_t> kibibytes_in(const fs::path& file, std::string_view key) {
  const auto value = integer_of(read_text(file).value_or(""), key);
  return value ? std::optional(*value * 1024) : std::nullopt;
}

/// A soft resource limit less what counts against it; empty if it is "unlimited".
std::optional<int64_t> limit_headroom(const fs::path& root, std::string_view limit_key,
                                      std::string_view usage_key) {
  const auto limit = integer_of(read_text(root / "proc/self/limits").value_or(""), limit_key);
  if (!limit) return {};
  const int64_t used = kibibytes_in(root / "proc/self/status", usage_key).value_or(0);
  return std::max<int64_t>(0, *limit - used);
}

/// "0-3,8" is 5.
int cpus_in_list(std::string_view list) {
  int64_t count = 0;
  for (const std::string_view range : split(list, ',')) {
    const auto ends = split(range, '-');
    count += leading_integer(ends.back()).value_or(0) - leading_integer(ends[0]).value_or(0) + 1;
    count = std::clamp<int64_t>(count, 1, INT32_MAX);
  }
  return static_cast<int>(count);
}

}  // namespace

std::string cpu_name(const fs::path& root) {
  const std::string info = read_text(root / "proc/cpuinfo", 1 << 14).value_or("");
  if (const auto name = value_of(info, "model name")) return std::string(*name);
  // AArch64 kernels give numbers in place of a name.
  const auto implementer = value_of(info, "CPU implementer");
  const auto part = value_of(info, "CPU part");
  if (!implementer || !part) return "unknown";
  return "AArch64 implementer " + std::string(*implementer) + " part " + std::string(*part);
}

std::vector<int> allowed_cpus() {
  std::array<cpu_set_t, 8> sets{};  // room for 8,192 CPUs, the most that Linux is built for
  std::vector<int> cpus;
  if (sched_getaffinity(0, sizeof sets, sets.data()) != 0) return cpus;
  const int count = CPU_COUNT_S(sizeof sets, sets.data());
  for (int cpu = 0; std::ssize(cpus) < count; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof sets, sets.data())) cpus.push_back(cpu);
  }
  return cpus;
}

int usable_cores() {
  const size_t allowed = allowed_cpus().size();
  auto cores = static_cast<double>(allowed > 0 ? allowed : std::thread::hardware_concurrency());
  if (const auto quota = cgroup_quota_cores()) cores = std::min(cores, *quota);
  return std::max(1, static_cast<int>(cores));
}

std::optional<int64_t> available_memory_bytes() { return available_memory_bytes("/"); }

std::optional<int64_t> available_memory_bytes(const fs::path& root) {
  std::optional<int64_t> least;
  for (const auto& room :
       {kibibytes_in(root / "proc/meminfo", "MemAvailable"), cgroup_memory_headroom(root),
        limit_headroom(root, "Max address space", "VmSize"),
        limit_headroom(root, "Max data size", "VmData")}) {
    if (room && (!least || *room < *least)) least = room;
  }
  return least;
}

std::optional<int64_t> resident_bytes(const fs::path& root) {
  return kibibytes_in(root / "proc/self/status", "VmRSS");
}

// getrusage's figure would include what the process held before it became this program.
std::optional<int64_t> peak_resident_bytes(const fs::path& root) {
  return kibibytes_in(root / "proc/self/status", "VmHWM");
}

std::optional<int64_t> process_cpu_ns() {
  timespec time{};
  if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time) != 0) return {};
  return int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

std::filesystem::path cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && cache[0] == '/') return std::filesystem::path(cache) / "tenscope";
  const char* home = std::getenv("HOME");
  return std::filesystem::path(home != nullptr ? home : "/nonexistent") / ".cache/tenscope";
}

std::vector<CacheLevel> cache_levels(const fs::path& root) {
  std::vector<CacheLevel> caches;
  for (int index = 0;; ++index) {
    const fs::path folder =
        root / "sys/devices/system/cpu/cpu0/cache" / ("index" + std::to_string(index));
    const auto level = read_integer(folder / "level");
    if (!level) break;
    const auto size_kib = read_integer(folder / "size");  // "32K"
    if (size_kib <= 0 || trim(read_text(folder / "type").value_or("")) == "Instruction") continue;
    caches.push_back({static_cast<int>(*level), *size_kib * 1024,
                      cpus_in_list(read_text(folder / "shared_cpu_list").value_or(""))});
  }
  std::ranges::sort(caches, {}, &CacheLevel::level);
  return caches;
}

}  // namespace tenscope::detail
