#include "host/cgroup.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "host/text_files.hpp"
#include "tenscope/detail/system.hpp"

namespace tenscope::detail {
namespace {

namespace fs = std::filesystem;

struct Hierarchy {
  bool version1 = false;
  std::vector<fs::path> groups;  // ours and its parents, as far up as they are mounted
};

bool lists(std::string_view commas, std::string_view name) {
  return std::ranges::count(split(commas, ','), name) > 0;
}

/// The mount table writes a blank or a backslash as three octal digits.
std::string unescape(std::string_view field) {
  std::string text;
  for (size_t i = 0; i < field.size(); ++i) {
    const bool escaped = field[i] == '\\' && i + 3 < field.size();
    text += escaped ? static_cast<char>((field[i + 1] - '0') * 64 + (field[i + 2] - '0') * 8 +
                                        (field[i + 3] - '0'))
                    : field[i];
    if (escaped) i += 3;
  }
  return text;
}

/// A container often has its own group mounted as the top, so `group` is taken from there.
std::vector<fs::path> mounted_groups(const fs::path& root, const fs::path& group, bool version1,
                                     std::string_view controller) {
  const std::string mounts = read_text(root / "proc/self/mountinfo").value_or("");
  for (const std::string_view line : split(mounts, '\n')) {
    // id parent device top mount-point options... - type source super-options
    const auto fields = split(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 5 || fields.end() - dash < 4) continue;
    if (version1 ? dash[1] != "cgroup" || !lists(dash[3], controller) : dash[1] != "cgroup2") {
      continue;
    }
    std::vector groups = {root / fs::path(unescape(fields[4])).relative_path()};
    for (const fs::path& part : group.lexically_relative(unescape(fields[3]))) {
      if (part == "..") break;
      if (part != ".") groups.push_back(groups.back() / part);
    }
    return groups;
  }
  return {};
}

/// Version 1 wins where both are mounted, since a controller is in one of them only.
Hierarchy hierarchy_of(const fs::path& root, std::string_view controller) {
  const std::string memberships = read_text(root / "proc/self/cgroup").value_or("");
  std::string_view group;
  bool version1 = false;
  for (const std::string_view line : split(memberships, '\n')) {
    const auto fields = split(line, ':');  // id:controllers:path
    if (fields.size() < 3 || !(fields[1].empty() || lists(fields[1], controller))) continue;
    group = line.substr(fields[0].size() + fields[1].size() + 2);
    version1 = !fields[1].empty();
    if (version1) break;
  }
  if (group.empty()) return {};
  return {version1, mounted_groups(root, group, version1, controller)};
}

std::optional<double> quota_of(const fs::path& group, bool version1) {
  std::optional<int64_t> quota, period;
  if (version1) {
    quota = read_integer(group / "cpu.cfs_quota_us");
    period = read_integer(group / "cpu.cfs_period_us");
  } else {
    const std::string text = read_text(group / "cpu.max").value_or("");  // "max 100000"
    const auto fields = split(text, ' ');
    quota = leading_integer(fields.front());
    period = leading_integer(fields.back());
  }
  if (quota <= 0 || period <= 0) return {};
  return static_cast<double>(*quota) / static_cast<double>(*period);
}

struct Quota {
  double cores = 0;
  fs::path group;
};

std::optional<Quota> tightest_quota(const Hierarchy& hierarchy) {
  std::optional<Quota> tightest;
  for (const fs::path& group : hierarchy.groups) {
    const auto cores = quota_of(group, hierarchy.version1);
    if (cores && (!tightest || *cores <= tightest->cores)) tightest = Quota{*cores, group};
  }
  return tightest;
}

std::optional<int64_t> headroom_of(const fs::path& group, bool version1, const char* limit_file) {
  const auto limit = read_integer(group / limit_file);
  if (!limit) return {};
  int64_t used =
      read_integer(group / (version1 ? "memory.usage_in_bytes" : "memory.current")).value_or(0);
  const std::string stat = read_text(group / "memory.stat").value_or("");
  const std::string prefix = version1 ? "total_" : "";
  for (const char* reclaimable : {"inactive_file", "active_file", "slab_reclaimable"}) {
    used -= integer_of(stat, prefix + reclaimable).value_or(0);
  }
  return std::clamp<int64_t>(*limit - used, 0, *limit);
}

std::optional<int64_t> least_headroom(const Hierarchy& hierarchy, const char* limit_file) {
  std::optional<int64_t> least;
  for (const fs::path& group : hierarchy.groups) {
    const auto headroom = headroom_of(group, hierarchy.version1, limit_file);
    if (headroom && (!least || *headroom < *least)) least = headroom;
  }
  return least;
}

}  // namespace

std::optional<double> cgroup_quota_cores(const fs::path& root) {
  const auto quota = tightest_quota(hierarchy_of(root, "cpu"));
  return quota ? std::optional(quota->cores) : std::nullopt;
}

ThrottlingSource::ThrottlingSource(const fs::path& root) {
  const Hierarchy hierarchy = hierarchy_of(root, "cpu");
  mounted_ = !hierarchy.groups.empty();
  version1_ = hierarchy.version1;
  if (const auto quota = tightest_quota(hierarchy)) stat_file_ = quota->group / "cpu.stat";
}

std::optional<Throttling> ThrottlingSource::read() const {
  if (!mounted_) return {};
  if (stat_file_.empty()) return Throttling{};
  const std::string stat = read_text(stat_file_).value_or("");
  const auto periods = integer_of(stat, "nr_periods");
  const auto throttled = integer_of(stat, "nr_throttled");
  const int64_t unit_ns = version1_ ? 1 : 1000;
  const auto time =
      integer_of(stat, version1_ ? "throttled_time" : "throttled_usec", INT64_MAX / unit_ns);
  if (!periods || !throttled || !time) return {};
  return Throttling{*periods, *throttled, *time * unit_ns};
}

std::optional<Throttling> cgroup_throttling(const fs::path& root) {
  return ThrottlingSource(root).read();
}

std::optional<int64_t> cgroup_memory_headroom(const fs::path& root) {
  const Hierarchy hierarchy = hierarchy_of(root, "memory");
  return least_headroom(hierarchy, hierarchy.version1 ? "memory.limit_in_bytes" : "memory.max");
}

std::optional<int64_t> unthrottled_memory_bytes(const fs::path& root) {
  return least_headroom(hierarchy_of(root, "memory"), "memory.high");
}

}  // namespace tenscope::detail
