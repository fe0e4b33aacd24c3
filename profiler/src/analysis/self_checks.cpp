// What a result can tell about its own trustworthiness.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/diagnosis.hpp"
#include "analysis/groups.hpp"
#include "analysis/roofline.hpp"
#include "analysis/settings.hpp"
#include "tenscope/detail/contention.hpp"
#include "tenscope/detail/snapshot.hpp"
#include "tenscope/detail/statistics.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

using Warning = std::optional<std::string>;

constexpr std::string_view kContentionLead = "Other work took ";
constexpr std::string_view kRoutineLead = "Too few samples ";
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
  if (!result.ceilings || result.ceilings->gflops <= 0 || !result.latency_ms ||
      is_contended(*result.ceilings)) {
    return {};
  }
  const double rate = gflops_of(result.executed_flops, result.latency_ms->p50);
  if (rate <= result.ceilings->gflops * kCeilingTolerance) return {};
  return fmt::format("The run executed {} GFLOP/s, which passes the measured ceiling of {}.",
                     format_number(rate), format_number(result.ceilings->gflops));
}

Warning check_roofs(const Result& result) {
  std::vector<const OpStats*> above;
  double percent = 0;
  for (const OpStats& op : result.ops) {
    if (!place(call_of(op, result), result).above_roof) continue;
    above.push_back(&op);
    percent += op.percent;
  }
  if (!(percent >= 1)) return {};
  return fmt::format(
      "No bound is given for {} that ran faster than the ceilings allow, such as {}: the ceilings "
      "read low, or the cost is wrong.",
      counted(std::ssize(above), "step"), std::ranges::max(above, {}, &OpStats::percent)->name);
}

Warning check_contention(const Result& result) {
  if (!is_contended(result)) return {};
  return fmt::format(
      "{}{:.0f}% of the cores asked for{}, so the times are too long, and nothing is concluded "
      "from "
      "them.",
      kContentionLead, *worst_contention(result),
      latency_contention(result) >= kContendedPercent ? "" : " in the traced runs");
}

Warning check_probes(const Result& result) {
  if (!result.ceilings || !is_contended(*result.ceilings)) return {};
  return "The machine was busy while the ceilings were measured, so no step is held against them.";
}

Warning check_sample_count(const Result& result) {
  if (!result.latency_ms || (result.load && result.load->overloaded)) return {};
  const int64_t samples = result.load ? result.load->requests : result.latency_ms->samples;
  for (const int percentile : {50, 90, 95, 99}) {
    const int64_t needed = samples_to_bound(percentile);
    if (samples >= needed) continue;
    return fmt::format("{}to bound p{}{} with 95% confidence: p{} takes {} runs.", kRoutineLead,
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
/// Where contention was not measured, this is the only sign of it.
Warning check_cpu_share(const Result& result) {
  if (!is_model_run(result) || on_gpu(result) || !result.utilization.cpu_percent) return {};
  const double percent = *result.utilization.cpu_percent;
  if (percent < 85 && !result.contention_percent) {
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
  std::vector<std::string>& warnings = result.warnings;
  const auto is_new = [&](const Warning& warning) {
    return warning && std::ranges::count(warnings, *warning) == 0;
  };
  if (const Warning busy = check_contention(result); is_new(busy)) {
    warnings.insert(warnings.begin(), *busy);
  }
  const auto if_quiet = [&](Warning (*check)(const Result&)) {
    return is_contended(result) ? std::nullopt : check(result);
  };
  for (const Warning& warning :
       {check_build(build), if_quiet(check_probes), if_quiet(check_op_times),
        check_op_flops(result), if_quiet(check_compute_ceiling), if_quiet(check_roofs),
        check_throttling(result), if_quiet(check_enqueue), if_quiet(check_cpu_share),
        if_quiet(check_traced_speed), check_sample_count(result), check_dropped_events(result)}) {
    if (is_new(warning)) warnings.push_back(*warning);
  }
}

std::string sort_of_warning(std::string_view warning) {
  if (is_routine_warning(warning)) return std::string(kRoutineLead);
  std::string sort(warning);
  std::erase_if(sort, [](char c) { return (c >= '0' && c <= '9') || c == '.' || c == ','; });
  return sort;
}

bool is_contention_warning(std::string_view warning) {
  return warning.starts_with(kContentionLead);
}

bool is_routine_warning(std::string_view warning) { return warning.starts_with(kRoutineLead); }

}  // namespace tenscope::detail
