// A change is judged by the result that tried it if there is one, and otherwise by an estimate.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "analysis/diagnosis.hpp"
#include "analysis/estimates.hpp"
#include "analysis/settings.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

/// Smaller gains are within the noise of most machines.
constexpr double kLeastGainPercent = 5;

struct Lever {
  const char* category;
  std::string_view setting;
  const char* effort;
  const char* action;  // around the new value
  std::optional<Estimate> (*estimate)(const Result&, const Machine&);
};

constexpr std::array kLevers = {
    Lever{"batch_size", "batch", "medium", "Use {}", estimate_larger_batch},
    Lever{"threads", "threads", "low", "Use {}", estimate_more_threads},
    Lever{"concurrency", "callers", "medium", "Use {}", nullptr},
    Lever{"precision", "precision", "medium", "Use {}", estimate_lower_precision},
    Lever{"planning", "mode", "low", "Run {}", estimate_planning},
    Lever{"kernels", "kernels", "low", "Use the {} kernels", estimate_tuned_kernels},
};

const char* priority_of(double gain_percent) {
  return gain_percent >= 25 ? "high" : gain_percent >= 10 ? "medium" : "low";
}

/// Callers and threads share the cores, so a change of callers may come with one of threads.
bool differs_only_in(const Lever& lever, const Result& a, const Result& b) {
  return std::ranges::all_of(settings(), [&](const Setting& setting) {
    if (lever.setting == "callers" && setting.heading == "threads") return true;
    return (setting.value(a) != setting.value(b)) == (setting.heading == lever.setting);
  });
}

const Result* fastest_peer(const Lever& lever, const Result& result, const Report& report) {
  const Result* fastest = nullptr;
  for (const Result& peer : report.results) {
    if (peer.samples_per_second <= 0 || !peer.latency_ms) continue;
    if (fastest != nullptr && peer.samples_per_second <= fastest->samples_per_second) continue;
    if (differs_only_in(lever, result, peer)) fastest = &peer;
  }
  return fastest;
}

/// Whether the difference is more than the scatter of the two results' own samples.
bool is_clearly_faster(const Result& peer, const Result& result) {
  const auto per_sample = [](double latency_ms, const Result& of) {
    return latency_ms / (static_cast<double>(of.batch_size) * of.concurrency);
  };
  return per_sample(peer.latency_ms->p50_high.value_or(peer.latency_ms->max), peer) <
         per_sample(result.latency_ms->p50_low.value_or(result.latency_ms->min), result);
}

Suggestion suggestion_for(const Lever& lever, const Result& result, const std::string& choice,
                          double gain_percent) {
  return {.category = lever.category,
          .priority = priority_of(gain_percent),
          .effort = lever.effort,
          .action = fmt::format(fmt::runtime(lever.action), choice),
          .gain_ms = 1000 / *result.samples_per_second * gain_percent / 100,
          .gain_percent = gain_percent};
}

Suggestion measured(const Lever& lever, const Result& result, const Result& peer) {
  const std::string choice =
      lever.setting == "callers"
          ? counted(peer.concurrency, "caller") + " on " + counted(peer.threads, "thread") +
                (peer.concurrency > 1 ? " each" : "")
          : std::ranges::find(settings(), lever.setting, &Setting::heading)->phrase(peer);
  Suggestion suggestion =
      suggestion_for(lever, result, choice,
                     100 - percent_of(*result.samples_per_second, *peer.samples_per_second));
  if (result.memory_bytes && peer.memory_bytes && peer.memory_bytes->peak >= 0 &&
      peer.memory_bytes->peak < result.memory_bytes->peak) {
    suggestion.gain_bytes = result.memory_bytes->peak - peer.memory_bytes->peak;
  }
  suggestion.basis = "measured";
  suggestion.evidence = fmt::format(
      "It gave {} samples/s against {}, with a p50 of {} against {}.",
      format_number(*peer.samples_per_second), format_number(*result.samples_per_second),
      format_time(peer.latency_ms->p50), format_time(result.latency_ms->p50));
  return suggestion;
}

std::optional<Suggestion> estimated(const Lever& lever, const Result& result,
                                    const Machine& machine) {
  if (lever.estimate == nullptr || !result.traced || result.ops.empty()) return {};
  const auto estimate = lever.estimate(result, machine);
  if (!estimate) return {};
  Suggestion suggestion = suggestion_for(lever, result, estimate->choice,
                                         percent_of(estimate->saved_ms, result.traced->wall_ms));
  suggestion.gain_bytes = estimate->saved_bytes;
  suggestion.basis = "estimated";
  suggestion.evidence = estimate->evidence;
  return suggestion;
}

std::optional<Suggestion> free_the_leak(const Result& result) {
  if (std::ranges::count(result.findings, "leak", &Finding::kind) == 0) return {};
  const BlockGroup& largest = result.memory->leaks.front();
  return Suggestion{
      .category = "memory",
      .priority = priority_of(percent_of(largest.bytes, result.memory_bytes->peak)),
      .effort = "medium",
      .action = "Free what " + largest.origin + " allocates",
      .gain_bytes = largest.bytes,
      .basis = "measured",
      .evidence = fmt::format("It has {} still alive.", counted(largest.blocks, "block"))};
}

}  // namespace

std::vector<Suggestion> suggest(const Result& result, const Report& report) {
  std::vector<Suggestion> suggestions;
  for (const Lever& lever : kLevers) {
    if (result.samples_per_second <= 0 || !result.latency_ms || is_session(result)) break;
    const Result* peer = fastest_peer(lever, result, report);
    if (peer != nullptr && !is_clearly_faster(*peer, result)) continue;
    auto suggestion =
        peer != nullptr ? measured(lever, result, *peer) : estimated(lever, result, report.machine);
    if (suggestion && suggestion->gain_percent >= kLeastGainPercent) {
      suggestions.push_back(std::move(*suggestion));
    }
  }
  std::ranges::stable_sort(suggestions, std::greater{}, &Suggestion::gain_percent);
  if (auto suggestion = free_the_leak(result)) suggestions.push_back(std::move(*suggestion));
  return suggestions;
}

}  // namespace tenscope::detail
