#include "compare/disturbance.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/roofline.hpp"
#include "analysis/settings.hpp"
#include "compare/interval.hpp"
#include "tenscope/detail/contention.hpp"

namespace tenscope::detail {
namespace {

/// Each point of contention slows a run by about a percent, and gates start at five.
constexpr double kMostContentionGap = 3;
constexpr double kMostCpuUseRatio = 1.1;

/// Trimmed as the times are, so that a disturbed run that does not count there does not here.
std::optional<double> typical_of(Runs runs, std::optional<double> (*figure)(const Result&)) {
  std::vector<double> values;
  for (const Result* run : runs) {
    const auto value = figure(*run);
    if (value && std::isfinite(*value)) values.push_back(*value);
  }
  return values.empty() ? std::nullopt : std::optional(trimmed_mean(values));
}

std::optional<double> cpu_use_of(const Result& result) {
  return is_session(result) || on_gpu(result) ? std::nullopt : result.utilization.cpu_percent;
}

std::optional<double> issue_rate_of(const Result& result) { return result.issue_rate; }

std::string share_text(std::optional<double> percent) {
  return percent ? fmt::format("{:.0f}%", *percent) : "an unknown share";
}

}  // namespace

void check_disturbance(Change& change, Runs before, Runs after) {
  const auto old_percent = change.old_contention_percent = typical_of(before, latency_contention);
  const auto new_percent = change.new_contention_percent = typical_of(after, latency_contention);
  const bool both_known = old_percent && new_percent;
  if (std::max(old_percent, new_percent) >= kContendedPercent ||
      (both_known && std::abs(*new_percent - *old_percent) > kMostContentionGap)) {
    change.reason =
        fmt::format("other work took {} of the cores in the old runs, and {} in the new",
                    share_text(old_percent), share_text(new_percent));
    return;
  }
  if (both_known) return;
  const auto old_use = typical_of(before, cpu_use_of);
  const auto new_use = typical_of(after, cpu_use_of);
  if (!old_use || !new_use) return;
  // A side that is known to have had the machine to itself lost nothing to other work.
  if ((!old_percent && *old_use * kMostCpuUseRatio < *new_use) ||
      (!new_percent && *new_use * kMostCpuUseRatio < *old_use)) {
    change.reason = fmt::format(
        "the old runs got {:.0f}% of a core and the new {:.0f}%, and the reports don't say whether "
        "other work took the rest",
        *old_use, *new_use);
  }
}

void drop_shared_runs(Change& change, std::vector<const Result*>& before,
                      std::vector<const Result*>& after) {
  double best = 0;
  for (const auto* side : {&before, &after}) {
    for (const Result* run : *side) {
      if (!(run->issue_rate > 0) || !std::isfinite(*run->issue_rate)) return;
      best = std::max(best, *run->issue_rate);
    }
  }
  const auto alone = [&](std::vector<const Result*> runs) {
    std::erase_if(runs, [&](const Result* run) { return is_more_shared(*run->issue_rate, best); });
    return runs;
  };
  auto old_alone = alone(before);
  auto new_alone = alone(after);
  // The interval needs two runs on one side to show the drift between them.
  if (!old_alone.empty() && !new_alone.empty() && old_alone.size() + new_alone.size() > 2) {
    change.shared_runs =
        static_cast<int>(before.size() + after.size() - old_alone.size() - new_alone.size());
    before = std::move(old_alone);
    after = std::move(new_alone);
    return;
  }
  const double old_rate = *typical_of(before, issue_rate_of);
  const double new_rate = *typical_of(after, issue_rate_of);
  if (!is_more_shared(std::min(old_rate, new_rate), std::max(old_rate, new_rate))) return;
  change.reason = fmt::format(
      "other work shared the physical core in the {} runs, which issued instructions {:.0f}% more "
      "slowly",
      old_rate < new_rate ? "old" : "new",
      100 * (1 - std::min(old_rate, new_rate) / std::max(old_rate, new_rate)));
}

}  // namespace tenscope::detail
