// Sorts a run's time by what it waits for.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "analysis/diagnosis.hpp"
#include "analysis/groups.hpp"
#include "analysis/roofline.hpp"
#include "analysis/settings.hpp"
#include "report/page.hpp"
#include "tenscope/detail/contention.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

constexpr double kLeastPercent = 10;
constexpr size_t kMostNames = 10;
constexpr size_t kMostGains = 3;
constexpr double kLeastGainShare = 0.001;  // of a run

/// The time of a run that one cause takes.
struct Cause {
  double time_ms = 0;
  double roof_ms = 0;  // the least that the ops and scopes could take
  double calls = 0;
  std::map<std::string, double> gain_ms_by_name;
  std::array<double, 3> op_ms_by_third{};
  double other_ms = 0;  // outside ops and scopes
  std::string other_evidence;

  void add(const std::string& name, double ms, double call_count, std::optional<double> roof) {
    time_ms += ms;
    roof_ms += ms * roof.value_or(0) / 100;
    calls += call_count;
    gain_ms_by_name[name] += ms * (1 - roof.value_or(0) / 100);
  }

  void add_other(double ms, std::string evidence) {
    time_ms += ms;
    other_ms += ms;
    other_evidence = std::move(evidence);
  }
};

using Causes = std::map<std::string, Cause>;

std::string cause_of(const std::string& bound) {
  if (bound == "memory") return "memory_bandwidth";
  if (bound == "neither") return "below_roofs";
  return bound == "overhead" ? "dispatch_overhead" : bound;
}

void add_ops(Causes& causes, const Result& result) {
  const double all_ms = all_ops(result).total_ms;
  double before_ms = 0;
  for (const OpStats& op : result.ops) {
    const double ms = ms_per_run(op, result);
    if (op.bound && ms > 0) {
      Cause& cause = causes[cause_of(*op.bound)];
      cause.add(op.name, ms, calls_per_run(op, result), op.roof_percent);
      for (size_t third = 0; third < 3; ++third) {
        const double from = all_ms * static_cast<double>(third) / 3;
        cause.op_ms_by_third[third] +=
            std::max(0.0, std::min(before_ms + ms, from + all_ms / 3) - std::max(before_ms, from));
      }
    }
    before_ms += ms;
  }
}

/// A scope without a tag takes that of the scope around it.
void add_scopes(Causes& causes, const Result& result) {
  const auto runs = static_cast<double>(run_count(result));
  std::vector<const ScopeStats*> tagged;
  for (const ScopeStats& scope : result.scopes) {
    while (!tagged.empty() && tagged.back()->depth >= scope.depth) tagged.pop_back();
    if (!scope.tag.empty()) tagged.push_back(&scope);
    if (scope.calls <= 0) continue;
    const auto calls = static_cast<double>(scope.calls);
    const Placement placement =
        place({static_cast<double>(scope.flops) / calls, static_cast<double>(scope.bytes) / calls,
               scope.self_ms / calls},
              result);
    if (!tagged.empty()) {
      causes[tagged.back()->tag].add(scope.name, scope.self_ms / runs, calls / runs, {});
    } else if (placement.roof_percent) {
      causes[cause_of(*placement.bound)].add(scope.name, scope.self_ms / runs, calls / runs,
                                             placement.roof_percent);
    }
  }
}

/// Returns the time that shares are taken of. A session's wall time may be mostly idle, so only
/// what its ops and scopes account for counts.
double add_the_rest(Causes& causes, const Result& result) {
  if (is_session(result) || !result.traced) return attributed_ms(result);
  const double between_ms = typical_run_ms(result) - attributed_ms(result);
  if (between_ms > 0) {
    causes["dispatch_overhead"].add_other(
        between_ms, fmt::format("{} of a run passes between ops.", format_time(between_ms)));
  }
  const double transfer_ms = result.transfer_ms.value_or(0);
  if (transfer_ms > 0) {
    causes["transfer"].add_other(
        transfer_ms, fmt::format("Copies to and from the host take {}.", format_time(transfer_ms)));
  }
  return typical_run_ms(result) + transfer_ms;
}

std::vector<Gain> largest_gains(const Cause& cause, size_t count) {
  std::vector<Gain> gains;
  gains.reserve(cause.gain_ms_by_name.size());
  for (const auto& [name, ms] : cause.gain_ms_by_name) gains.push_back({name, ms});
  std::ranges::stable_sort(gains, std::greater{}, &Gain::gain_ms);
  gains.resize(std::min(gains.size(), count));
  return gains;
}

std::vector<Gain> notable_gains(const Cause& cause, const Result& result) {
  std::vector<Gain> gains = largest_gains(cause, kMostGains);
  const double least_ms = kLeastGainShare * (attributed_ms(result) + cause.other_ms);
  std::erase_if(gains, [&](const Gain& gain) { return gain.gain_ms < least_ms; });
  return gains;
}

std::vector<std::string> names_by_gain(const Cause& cause) {
  std::vector<std::string> names;
  for (Gain& gain : largest_gains(cause, kMostNames)) names.push_back(std::move(gain.name));
  return names;
}

std::string when(const std::string& kind, const Cause& cause, const Result& result) {
  if (cause.other_ms > cause.time_ms / 2) {
    return std::string(kind == "transfer" ? "before and after each run" : kBetweenOps);
  }
  const auto& thirds = cause.op_ms_by_third;
  if (thirds[0] + thirds[1] + thirds[2] < cause.time_ms / 2 && !cause.gain_ms_by_name.empty()) {
    return "in " + largest_gains(cause, 1).front().name;
  }
  constexpr std::array kPhases = {"early in a run", "midway through a run", "late in a run"};
  const auto busiest = std::ranges::max_element(thirds);
  const bool has_runs = result.traced && result.traced->runs > 0;
  return has_runs && *busiest > 0.6 * cause.time_ms ? kPhases[busiest - thirds.begin()]
                                                    : "throughout";
}

std::string evidence(const std::string& kind, const Cause& cause, const Result& result) {
  if (cause.calls <= 0) return cause.other_evidence;
  const double ms = cause.time_ms - cause.other_ms;
  std::string text =
      fmt::format("{} in {:.6g} call{}", format_time(ms), cause.calls, cause.calls == 1 ? "" : "s");
  const double roof_percent = percent_of(cause.roof_ms, ms);
  if (kind == "compute") {
    const auto same_type = [&](const OpStats& op) {
      return op.bound != "compute" || op.precision.value_or(result.precision) == result.precision;
    };
    text += std::ranges::all_of(result.ops, same_type)
                ? fmt::format(", at {:.0f}% of the ceiling of {} GFLOP/s", roof_percent,
                              format_number(result.ceilings->gflops))
                : fmt::format(", at {:.0f}% of the ceilings of their types", roof_percent);
  } else if (kind == "memory_bandwidth") {
    text += fmt::format(", at {:.0f}% of what the caches and memory can move", roof_percent);
  } else if (kind == "below_roofs") {
    text += ", far below the roofs of both compute and memory";
  } else if (cause.calls > 1) {
    text += fmt::format(", of {} each", format_time(ms / cause.calls));
  }
  return join({text + ".", cause.other_evidence, gains_text(notable_gains(cause, result))}, " ");
}

Bottleneck no_bottleneck(const Result& result) {
  const bool has_work = std::ranges::any_of(result.ops, &OpStats::bytes) ||
                        std::ranges::any_of(result.scopes, &ScopeStats::flops);
  return {.kind = "none",
          .severity = "low",
          .evidence = has_work && (!result.ceilings || is_contended(*result.ceilings))
                          ? "Without sound ceilings, compute and memory bandwidth were not judged."
                          : fmt::format("No known cause takes {}% of the time.", kLeastPercent)};
}

}  // namespace

double attributed_ms(const Result& result) {
  double scopes_ms = 0;
  for (const ScopeStats& scope : result.scopes) scopes_ms += scope.self_ms;
  return all_ops(result).total_ms + scopes_ms / static_cast<double>(run_count(result));
}

std::string gains_text(const std::vector<Gain>& gains) {
  std::vector<std::string> parts;
  for (const auto& [name, ms] : gains) {
    if (ms > 0) parts.push_back(fmt::format("{} in {}", format_time(ms), name));
  }
  return parts.empty() ? "" : "Most to gain: " + join(parts) + ".";
}

double typical_run_ms(const Result& result) {
  return all_ops(result).total_ms + result.traced->unattributed_ms;
}

std::optional<Bottleneck> waiting_for_host(const Result& result) {
  if (!result.enqueue_ms || !result.latency_ms) return {};
  const double percent = std::min(100.0, percent_of(*result.enqueue_ms, result.latency_ms->p50));
  if (percent < 80) return {};
  return Bottleneck{
      "dispatch_overhead",
      "high",
      percent,
      {},
      "throughout",
      fmt::format("The GPU waits for the host, which takes {} to launch a run of {}.",
                  format_time(*result.enqueue_ms), format_time(result.latency_ms->p50))};
}

std::vector<Bottleneck> find_bottlenecks(const Result& result) {
  if ((result.ops.empty() && result.scopes.empty()) || is_contended(result)) return {};
  Causes causes;
  add_ops(causes, result);
  add_scopes(causes, result);
  const double whole_ms = add_the_rest(causes, result);

  std::vector<Bottleneck> bottlenecks;
  if (const auto waiting = waiting_for_host(result)) {
    bottlenecks.push_back(*waiting);
    bottlenecks.back().ops = names_by_gain(causes[waiting->kind]);
    causes.erase(waiting->kind);
  }
  const auto first_by_share = std::ssize(bottlenecks);
  for (const auto& [kind, cause] : causes) {
    const double percent = percent_of(cause.time_ms, whole_ms);
    if (!(percent >= kLeastPercent)) continue;
    const char* severity = percent >= 50 ? "high" : percent >= 25 ? "medium" : "low";
    bottlenecks.push_back({kind, severity, percent, names_by_gain(cause), when(kind, cause, result),
                           evidence(kind, cause, result), notable_gains(cause, result)});
  }
  std::ranges::stable_sort(bottlenecks.begin() + first_by_share, bottlenecks.end(), std::greater{},
                           &Bottleneck::percent);
  if (bottlenecks.empty()) bottlenecks.push_back(no_bottleneck(result));
  return bottlenecks;
}

}  // namespace tenscope::detail
