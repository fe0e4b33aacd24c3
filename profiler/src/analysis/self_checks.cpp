// What a result can tell about its own trustworthiness.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/diagnosis.hpp"
#include "analysis/groups.hpp"
#include "analysis/roofline.hpp"
#include "analysis/settings.hpp"
#include "tenscope/detail/snapshot.hpp"
#include "tenscope/detail/statistics.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

using Warning = std::optional<std::string>;

/// Clock speeds wander by about this much between a probe and a run.
constexpr double kCeilingTolerance = 1.05;
constexpr double kMostUnattributedPercent = 5;

/// A session's runs hold the application's own work, so only a model's must add up.
bool is_model_run(const Result& result) {
  return !is_session(result) && result.traced && result.traced->runs > 0;
}

Warning check_op_times(const Result& result) {
  if (!is_model_run(result) || result.traced->wall_ms <= 0) return {};
  const double covered = percent_of(result.traced->ops_ms, result.traced->wall_ms);
  if (std::abs(covered - 100) <= kMostUnattributedPercent) return {};
  return fmt::format("Op times add up to {:.1f}% of the traced wall time.", covered);
}

Warning check_op_flops(const Result& result) {
  if (!is_model_run(result) || result.ops.empty()) return {};
  const int64_t sum = all_ops(result).flops;
  if (sum == result.flops) return {};
  return fmt::format("The steps add up to {} FLOPs, but the model has {}.", format_count(sum),
                     format_count(result.flops));
}

Warning check_compute_ceiling(const Result& result) {
  if (!result.ceilings || result.ceilings->gflops <= 0 || !result.latency_ms) return {};
  const double rate = gflops_of(result.executed_flops, result.latency_ms->p50);
  if (rate <= result.ceilings->gflops * kCeilingTolerance) return {};
  return fmt::format("The run executed {} GFLOP/s, which passes the measured ceiling of {}.",
                     format_number(rate), format_number(result.ceilings->gflops));
}

Warning check_roofs(const Result& result) {
  const auto highest = std::ranges::max_element(result.ops, {}, &OpStats::roof_percent);
  if (highest == result.ops.end() || highest->roof_percent <= 100 * kCeilingTolerance) return {};
  return fmt::format("{} ran at {:.0f}% of its roof: the ceilings or its cost are wrong.",
                     highest->name, *highest->roof_percent);
}

Warning check_sample_count(const Result& result) {
  if (!result.latency_ms) return {};
  for (const int percentile : {50, 90, 95, 99}) {
    const int64_t needed = samples_to_bound(percentile);
    if (result.latency_ms->samples >= needed) continue;
    return fmt::format("Too few samples to bound p{}{} with 95% confidence: p{} takes {}.",
                       percentile, percentile < 99 ? " and above" : "", percentile, needed);
  }
  return {};
}

Warning check_throttling(const Result& result) {
  if (result.utilization.throttled_percent.value_or(0) <= 0) return {};
  return fmt::format("The cgroup's CPU quota throttled the process in {}% of its periods.",
                     format_number(*result.utilization.throttled_percent));
}

/// A run on the CPU keeps at least one thread busy all the time, and a long one keeps several.
Warning check_cpu_share(const Result& result) {
  if (!is_model_run(result) || on_gpu(result) || !result.utilization.cpu_percent) return {};
  const double percent = *result.utilization.cpu_percent;
  if (percent < 85) {
    return fmt::format("The process got only {:.0f}% of a core, so other work has slowed it.",
                       percent);
  }
  const bool is_long = result.latency_ms && result.latency_ms->p50 > 5;
  if (result.threads < 2 || !is_long || !(percent < 125)) return {};
  return fmt::format(
      "{} threads together got only {:.0f}% of a core: they took turns on one, or the ops could "
      "not be shared out.",
      result.threads, percent);
}

Warning check_traced_speed(const Result& result) {
  const double percent = result.traced ? result.traced->overhead_percent.value_or(0) : 0;
  if (!(std::abs(percent) > 25)) return {};
  return fmt::format("Traced runs were {:.0f}% {} than untraced ones, and so are the ops' times.",
                     std::abs(percent), percent > 0 ? "slower" : "faster");
}

Warning check_enqueue(const Result& result) {
  const auto waiting = waiting_for_host(result);
  return waiting ? Warning(waiting->evidence) : std::nullopt;
}

Warning check_dropped_events(const Result& result) {
  if (!result.traced || result.traced->dropped_events == 0) return {};
  return fmt::format(
      "{} events are missing from the trace and the timelines of rates; the tables count them.",
      format_count(result.traced->dropped_events));
}

Warning check_build(const BuildInfo& build) {
  if (build.optimized && build.type != "Debug") return {};
  return "The build is not optimised, so its times say little about a release build.";
}

}  // namespace

void add_self_checks(Result& result, const BuildInfo& build) {
  for (const Warning& warning :
       {check_build(build), check_op_times(result), check_op_flops(result),
        check_compute_ceiling(result), check_roofs(result), check_throttling(result),
        check_enqueue(result), check_cpu_share(result), check_traced_speed(result),
        check_sample_count(result), check_dropped_events(result)}) {
    if (warning && std::ranges::count(result.warnings, *warning) == 0) {
      result.warnings.push_back(*warning);
    }
  }
}

}  // namespace tenscope::detail
