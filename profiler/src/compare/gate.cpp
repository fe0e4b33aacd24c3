#include "compare/gate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/settings.hpp"
#include "compare/wording.hpp"
#include "tenscope/error.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

/// What stands against a pass.
struct Objections {
  std::vector<std::string> failures, doubts;
};

/// Five runs on a shared machine seldom rule out the threshold itself, and a gate that seldom
/// passes gets turned off. So a pass needs an estimate within it, and an interval within twice it.
void check_time(Objections& objections, const Change& change, double threshold) {
  if (change.old_runs == 0) return;
  if (change.new_runs == 0) {
    objections.failures.push_back(change.name + " has no timings in the new reports.");
  } else if (!change.reason.empty()) {
    objections.doubts.push_back(reason_text(change));
  } else if (!change.low_percent) {
    objections.doubts.push_back(change.name + " has too few samples for an interval.");
  } else if (change.low_percent > 0 && change.percent > threshold) {
    objections.failures.push_back(fmt::format("{} is {:.1f}% slower ({}), past {}%.", change.name,
                                              *change.percent, interval_text(change), threshold));
  } else if (change.verdict == Change::Verdict::inconclusive &&
             (change.percent > threshold || change.high_percent > 2 * threshold)) {
    objections.doubts.push_back(fmt::format("{} may be unchanged, or over {}% slower ({}).",
                                            change.name, threshold, interval_text(change)));
  }
}

void check_memory(Objections& objections, const Change& change, double threshold) {
  if (!change.old_peak_bytes || !change.new_peak_bytes) {
    objections.doubts.push_back(change.name + " has no peak memory on one side.");
    return;
  }
  const auto before = static_cast<double>(*change.old_peak_bytes);
  const auto after = static_cast<double>(*change.new_peak_bytes);
  if (100 * (after - before) <= threshold * before) return;
  objections.failures.push_back(fmt::format("{} peaks at {}, over {}% up from {}.", change.name,
                                            format_bytes(after), threshold, format_bytes(before)));
}

void check_flops(Objections& objections, const Change& change, double threshold) {
  const auto before = static_cast<double>(change.old_flops);
  if (100 * (static_cast<double>(change.new_flops) - before) <= threshold * before) return;
  objections.failures.push_back(fmt::format("{} takes {} FLOPs, over {}% up from {}.", change.name,
                                            format_count(change.new_flops), threshold,
                                            format_count(change.old_flops)));
}

/// By the rule of `check_time`.
void check_p99(Objections& objections, const Change& change, double threshold) {
  if (!change.reason.empty()) {
    if (std::ranges::count(objections.doubts, reason_text(change)) == 0)
      objections.doubts.push_back(reason_text(change));
    return;
  }
  if (change.new_overloaded && !change.old_overloaded) {
    objections.failures.push_back(change.name + " no longer keeps up with its rate.");
    return;
  }
  if (change.old_overloaded) {
    if (change.new_overloaded)
      objections.doubts.push_back(change.name + " is overloaded on both sides, so it has no p99.");
    return;
  }
  if (!change.old_p99_ms || !change.new_p99_ms || !change.p99_low_percent) {
    objections.doubts.push_back(change.name + " has too few samples to bound p99.");
    return;
  }
  const double percent = percent_of(*change.new_p99_ms, *change.old_p99_ms) - 100;
  if (change.p99_low_percent > 0 && percent > threshold) {
    objections.failures.push_back(fmt::format("{} has a p99 that is {:.1f}% higher ({}), past {}%.",
                                              change.name, percent, p99_interval_text(change),
                                              threshold));
  } else if (percent > threshold || change.p99_high_percent > 2 * threshold) {
    objections.doubts.push_back(
        fmt::format("{} may have the same p99, or one over {}% higher ({}).", change.name,
                    threshold, p99_interval_text(change)));
  }
}

void check_accuracy(Objections& objections, const Change& change, double points) {
  constexpr double kRounding = 1e-9;
  const Accuracy before = change.old_accuracy.value_or(Accuracy());
  const Accuracy after = change.new_accuracy.value_or(Accuracy());
  const auto figure = before.top1_percent ? &Accuracy::top1_percent : &Accuracy::agreement_percent;
  if (!(before.*figure) || !(after.*figure)) {
    objections.doubts.push_back(change.name + " has no score on one side.");
  } else if (!before.top1_percent && after.relative_error == 0 && before.relative_error == 0) {
    objections.doubts.push_back(change.name + " has no labels, and agrees only with itself.");
  } else if (before.samples != after.samples) {
    objections.doubts.push_back(
        fmt::format("{} was scored on {} before, and on {} now; give int8 its own --calibrate.",
                    change.name, counted(before.samples, "sample"), format_count(after.samples)));
  } else if (*(before.*figure) - *(after.*figure) > points + kRounding) {
    objections.failures.push_back(fmt::format(
        "{} fell from {:.1f}% to {:.1f}% in {}, by over {} points.", change.name, *(before.*figure),
        *(after.*figure), before.top1_percent ? "top-1" : "agreement", points));
  }
}

struct Check {
  std::optional<double> CompareOptions::*limit;
  void (*check)(Objections&, const Change&, double);
};

constexpr std::array kChecks = {
    Check{&CompareOptions::fail_above_percent, check_time},
    Check{&CompareOptions::fail_memory_above_percent, check_memory},
    Check{&CompareOptions::fail_flops_above_percent, check_flops},
    Check{&CompareOptions::fail_p99_above_percent, check_p99},
    Check{&CompareOptions::fail_accuracy_loss, check_accuracy},
};

}  // namespace

void check_thresholds(const CompareOptions& options) {
  for (const Check& check : kChecks) {
    const std::optional<double> limit = options.*check.limit;
    if (!limit || (std::isfinite(*limit) && *limit >= 0)) continue;
    throw InvalidInput(
        fmt::format("the threshold is {}{}, but must be 0 or more", *limit,
                    check.limit == &CompareOptions::fail_accuracy_loss ? " points" : "%"));
  }
}

void apply_gate(Comparison& comparison, const CompareOptions& options) {
  if (std::ranges::none_of(kChecks,
                           [&](const Check& it) { return (options.*it.limit).has_value(); }))
    return;
  Objections objections;
  for (const Change& change : comparison.changes) {
    for (const auto& [limit, check] : kChecks) {
      if (options.*limit) check(objections, change, *(options.*limit));
    }
  }
  if (options.fail_above_percent && std::ranges::none_of(comparison.changes, &Change::old_runs)) {
    objections.doubts.emplace_back("No configuration was timed on both sides.");
  }
  if (const auto lost = std::ssize(comparison.only_old) + std::ssize(comparison.failed_in_new)) {
    objections.failures.push_back(
        fmt::format("The new reports lack {} of the old.", counted(lost, "result")));
  }
  const bool failed = !objections.failures.empty();
  comparison.gate = failed                      ? Comparison::Gate::failed
                    : objections.doubts.empty() ? Comparison::Gate::passed
                                                : Comparison::Gate::too_noisy;
  comparison.reasons = failed ? objections.failures : objections.doubts;
}

}  // namespace tenscope::detail
