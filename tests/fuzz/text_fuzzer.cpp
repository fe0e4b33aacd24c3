// The small parsers. An input is the value of a flag or a name, unless it starts with '@': then it
// is files of /proc and /sys, each as '@', a letter from 'a' on that says which, and its text.
#include <array>

#include "../../bench/profile_models/values.hpp"
#include "host/text_files.hpp"
#include "report/unicode.hpp"
#include "target.hpp"
#include "tenscope/detail/network.hpp"
#include "tenscope/detail/system.hpp"
#include "tenscope/detail/text.hpp"

namespace tenscope::testing {
namespace {

using namespace detail;

constexpr std::array kHostFiles = {"proc/self/cgroup",
                                   "proc/self/mountinfo",
                                   "proc/self/limits",
                                   "proc/self/status",
                                   "proc/meminfo",
                                   "proc/cpuinfo",
                                   "cg/cpu.max",
                                   "cg/cpu.stat",
                                   "cg/cpu.cfs_quota_us",
                                   "cg/cpu.cfs_period_us",
                                   "cg/memory.max",
                                   "cg/memory.current",
                                   "cg/memory.stat",
                                   "cg/memory.limit_in_bytes",
                                   "cg/memory.usage_in_bytes",
                                   "sys/devices/system/cpu/cpu0/cache/index0/level",
                                   "sys/devices/system/cpu/cpu0/cache/index0/size",
                                   "sys/devices/system/cpu/cpu0/cache/index0/shared_cpu_list"};

void try_as_host_files(std::string_view input) {
  // A path in a mount table must not lead out of the scratch folder.
  if (contains(input, "..") || contains(input, "\\056")) return;
  std::vector<std::filesystem::path> written;
  for (const std::string_view part : split(input, '@')) {
    if (part.empty() || static_cast<size_t>(part[0] - 'a') >= kHostFiles.size()) continue;
    written.push_back(scratch().write(kHostFiles[part[0] - 'a'], part.substr(1)));
  }
  const std::filesystem::path& root = scratch().path();
  cpu_name(root);
  require(cgroup_quota_cores(root).value_or(1) > 0, "a quota of no cores");
  require(available_memory_bytes(root).value_or(0) >= 0, "less than no memory is available");
  resident_bytes(root);
  peak_resident_bytes(root);
  cgroup_throttling(root);
  for (const CacheLevel& cache : cache_levels(root)) {
    require(cache.size_bytes > 0 && cache.shared_by_cpus > 0, "a cache that cannot be");
  }
  for (const auto& file : written) std::filesystem::remove(file);
}

void try_as_value(std::string_view text) {
  accepts([&] { cli::parse_list("--flag", text); });
  accepts([&] { cli::parse_number<int>("--flag", text); });
  accepts([&] { cli::parse_number<int64_t>("--flag", text); });
  accepts([&] { require(std::isfinite(cli::parse_number<double>("--flag", text)), "no number"); });
  accepts([&] { cli::parse_size("--flag", text); });
  accepts([&] { require(cli::parse_bytes("--flag", text) >= 0, "less than no bytes"); });
  accepts([&] { cli::parse_percentile("--flag", text); });
  accepts([&] {
    const Device device = Device::parse(text);
    require(Device::parse(to_string(device)) == device, "a device's name does not read back");
  });
  accepts([&] { canonical_network_name(text.substr(0, 32)); });
  const std::string clean = encode_utf8(decode_utf8(text_as_utf8(text)));
  require(encode_utf8(decode_utf8(clean)) == clean, "clean UTF-8 does not stay as it is");
}

}  // namespace

void fuzz(std::string_view input) {
  if (input.starts_with('@')) {
    try_as_host_files(input);
  } else {
    try_as_value(input);
  }
}

}  // namespace tenscope::testing
