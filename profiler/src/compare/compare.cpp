// Matching the configurations of two sides, and their verdicts.
#include "tenscope/compare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/settings.hpp"
#include "compare/disturbance.hpp"
#include "compare/gate.hpp"
#include "compare/interval.hpp"
#include "compare/op_changes.hpp"
#include "compare/side.hpp"
#include "compare/tail.hpp"
#include "report/page.hpp"
#include "tenscope/error.hpp"
#include "units.hpp"

namespace tenscope {
namespace detail {
namespace {

using Verdict = Change::Verdict;

/// An interval within this is "unchanged", where no threshold is given.
constexpr double kUsualThresholdPercent = 5;
/// A smaller change is not called slower or faster, however sure it is.
constexpr double kLeastChangePercent = 1;

bool is_time(double ms) { return std::isfinite(ms) && ms > 0; }

/// A session that marked no runs has only its whole time.
Timings timings_of(Runs runs) {
  Timings timings;
  for (const Result* run : runs) {
    const double ms = run->latency_ms ? run->latency_ms->p50
                      : run->traced   ? run->traced->wall_ms
                                      : 0;
    if (!is_time(ms)) continue;
    if (timings.medians_ms.empty() && std::ranges::all_of(run->samples_ms, is_time)) {
      timings.samples_ms = run->samples_ms;
    }
    timings.medians_ms.push_back(ms);
  }
  return timings;
}

std::optional<int64_t> peak_of(Runs runs) {
  std::vector<int64_t> peaks;
  for (const Result* run : runs) {
    if (run->memory_bytes) peaks.push_back(run->memory_bytes->peak);
  }
  if (peaks.empty()) return {};
  std::ranges::sort(peaks);
  return peaks[peaks.size() / 2];
}

std::optional<Accuracy> accuracy_of(Runs runs) {
  const auto scored =
      std::ranges::find_if(runs, [](const Result* run) { return run->accuracy.has_value(); });
  return scored != runs.end() ? (*scored)->accuracy : std::nullopt;
}

Verdict verdict_of(const Change& change, double threshold) {
  if (!change.low_percent) return Verdict::inconclusive;
  const double least = std::min(kLeastChangePercent, threshold);
  if (change.low_percent > 0 && change.percent > least) return Verdict::slower;
  if (change.high_percent < 0 && change.percent < -least) return Verdict::faster;
  const bool within = change.low_percent >= -threshold && change.high_percent <= threshold;
  return within ? Verdict::unchanged : Verdict::inconclusive;
}

/// A report against itself has no noise between the sides.
bool are_same_runs(Runs before, Runs after) {
  const auto same = [](const Result* a, const Result* b) {
    return a->samples_ms == b->samples_ms &&
           timings_of({&a, 1}).medians_ms == timings_of({&b, 1}).medians_ms;
  };
  return std::ranges::is_permutation(before, after, same);
}

Change change_of(std::string name, std::vector<const Result*> before,
                 std::vector<const Result*> after, double threshold, bool same_cpu) {
  Change change{.name = std::move(name),
                .old_peak_bytes = peak_of(before),
                .new_peak_bytes = peak_of(after),
                .old_flops = before[0]->flops,
                .new_flops = after[0]->flops,
                .old_accuracy = accuracy_of(before),
                .new_accuracy = accuracy_of(after)};
  const bool same_runs = are_same_runs(before, after);
  check_disturbance(change, before, after);
  if (same_runs) {
    change.reason.clear();
  } else if (same_cpu && change.reason.empty()) {
    drop_shared_runs(change, before, after);
  }
  compare_tails(change, before, after, same_runs);
  const Timings old_times = timings_of(before);
  const Timings new_times = timings_of(after);
  change.old_runs = static_cast<int>(old_times.medians_ms.size());
  change.new_runs = static_cast<int>(new_times.medians_ms.size());
  if (change.old_runs > 0) change.old_ms = typical_ms(old_times);
  if (change.new_runs > 0) change.new_ms = typical_ms(new_times);
  if (!change.old_ms || !change.new_ms) return change;

  const double log_ratio = std::log(*change.new_ms / *change.old_ms);
  change.percent = 100 * std::expm1(log_ratio);
  if (!change.reason.empty()) return change;
  if (same_runs) {
    change.low_percent = change.high_percent = 0;
  } else if (const auto margin = log_margin(old_times, new_times)) {
    change.low_percent = 100 * std::expm1(log_ratio - *margin);
    change.high_percent = 100 * std::expm1(log_ratio + *margin);
  }
  change.verdict = verdict_of(change, threshold);
  if (change.verdict == Verdict::slower || change.verdict == Verdict::faster) {
    explain(change, before, after);
  }
  return change;
}

/// Tells each configuration from all the others of both sides.
std::map<Key, std::string> names_of(const Side& before, const Side& after) {
  std::vector<Key> keys;
  std::vector<Result> configurations;
  for (const Side* side : {&before, &after}) {
    for (const auto& [key, runs] : side->runs) {
      keys.push_back(key);
      configurations.emplace_back(*runs[0]).source.clear();
    }
  }
  std::map<Key, std::string> names;
  for (size_t i = 0; i < keys.size(); ++i) {
    names[keys[i]] = describe_among(configurations[i], configurations);
  }
  return names;
}

void add_warnings(Comparison& comparison, const Side& before, const Side& after) {
  std::vector<std::string>& warnings = comparison.warnings = differences(before, after);
  if (std::ranges::any_of(comparison.changes, [](const Change& change) {
        return change.old_runs == 1 && change.new_runs == 1;
      })) {
    warnings.emplace_back(
        "With one run a side, the interval misses the drift between runs. Give each side a folder "
        "of five reports, taken in turns.");
  }
  std::ranges::move(before.warnings("Old"), std::back_inserter(warnings));
  std::ranges::move(after.warnings("New"), std::back_inserter(warnings));
  int64_t shared_runs = 0;
  for (const Change& change : comparison.changes) shared_runs += change.shared_runs;
  if (shared_runs > 0) {
    warnings.push_back(fmt::format("Left out {} whose physical core was shared with other work.",
                                   counted(shared_runs, "result")));
  }
  if (const int copies = before.copies + after.copies; copies > 0) {
    warnings.push_back(fmt::format("Left out {} that had the same samples as another of its side.",
                                   counted(copies, "result")));
  }
}

std::string first_of(const Side& side, const std::map<Key, std::string>& names) {
  if (side.order.empty()) return "no results";
  const std::string name = in_quotes(names.at(side.order[0]));
  return side.order.size() == 1 ? name : fmt::format("{} and {} more", name, side.order.size() - 1);
}

}  // namespace
}  // namespace detail

Comparison compare(std::span<const Report> old_runs, std::span<const Report> new_runs,
                   const CompareOptions& options) {
  using namespace detail;
  check_thresholds(options);
  if (!options.as_model.empty()) {
    const auto [old_renamed, new_renamed] =
        as_one_model(old_runs, new_runs, std::string(options.as_model));
    CompareOptions by_name = options;
    by_name.as_model = {};
    return compare(old_renamed, new_renamed, by_name);
  }
  const Side before(old_runs);
  const Side after(new_runs);
  const auto names = names_of(before, after);
  const double threshold = options.fail_above_percent.value_or(kUsualThresholdPercent);

  const bool same_cpu = have_one_cpu(before, after);

  Comparison comparison;
  for (const Key& key : before.order) {
    const std::vector<const Result*>& runs = before.runs.at(key);
    const std::string& name = names.at(key);
    const auto error = after.failure_of(*runs[0]);
    if (error) comparison.failed_in_new.push_back(name + ": " + *error);
    if (const auto match = after.runs.find(key); match != after.runs.end()) {
      comparison.changes.push_back(change_of(name, runs, match->second, threshold, same_cpu));
    } else if (!error) {
      comparison.only_old.push_back(name);
    }
  }
  for (const Key& key : after.order) {
    if (!before.runs.contains(key)) comparison.only_new.push_back(names.at(key));
  }
  if (comparison.changes.empty() && comparison.failed_in_new.empty()) {
    throw InvalidInput(
        fmt::format("the reports have no configuration in common: the old have {}, the new {}",
                    first_of(before, names), first_of(after, names)));
  }
  comparison.old_origin = before.origin();
  comparison.new_origin = after.origin();
  add_warnings(comparison, before, after);
  apply_gate(comparison, options);
  return comparison;
}

}  // namespace tenscope
