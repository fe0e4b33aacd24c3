// A change is judged by the result that tried it if there is one, and otherwise by an estimate.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/diagnosis.hpp"
#include "analysis/estimates.hpp"
#include "analysis/roofline.hpp"
#include "analysis/settings.hpp"
#include "compare/interval.hpp"
#include "tenscope/detail/budget.hpp"
#include "tenscope/detail/contention.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

/// Smaller gains are within the noise of most machines.
constexpr double kLeastGainPercent = 5;
constexpr int64_t kLeastMeasuredSamples = 10;

struct Lever {
  const char* category;
  std::string_view setting;  // empty if a sweep cannot vary it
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
    Lever{"tuning", "", "low", "Use {}", estimate_tuning},
};

const char* priority_of(double gain_percent) {
  return gain_percent >= 25 ? "high" : gain_percent >= 10 ? "medium" : "low";
}

/// Callers and threads share the cores, so a change of callers may come with one of threads.
bool differs_only_in(const Lever& lever, const Result& a, const Result& b) {
  return !lever.setting.empty() && std::ranges::all_of(settings(), [&](const Setting& setting) {
    if (lever.setting == "callers" && setting.heading == "threads") return true;
    return (setting.value(a) != setting.value(b)) == (setting.heading == lever.setting);
  });
}

bool is_timed(const Result& result) {
  return result.samples_per_second > 0 && result.latency_ms && result.latency_ms->p50 > 0 &&
         std::ranges::all_of(result.samples_ms, [](double ms) { return ms > 0; }) &&
         !is_session(result) && !is_contended(result);
}

/// How much the medians of two results may differ by chance, as the logarithm of their ratio.
std::optional<double> noise_between(const Result& a, const Result& b) {
  return log_margin({{a.latency_ms->p50}, a.samples_ms}, {{b.latency_ms->p50}, b.samples_ms});
}

const Machine& machine_of(const Result& result, const Report& report) {
  const auto source = std::ranges::find(report.sources, result.source, &Source::name);
  return source != report.sources.end() ? source->machine : report.machine;
}

/// What a suggestion has to keep to.
class Limits {
 public:
  Limits(const Result& result, const Report& report)
      : report_(report),
        machine_(machine_of(result, report)),
        budget_(report.recommendation ? report.recommendation->budget : Budget{}) {}

  const Machine& machine() const { return machine_; }

  bool allow(const Result& peer) const {
    return fits_the_cores(peer, report_) && fits_accuracy(peer, budget_) &&
           within_budget(peer, 1, 0);
  }

  bool allow(const Result& result, const Estimate& estimate, double gain_percent) const {
    const MemoryBytes memory = result.memory_bytes.value_or(MemoryBytes{});
    const auto grown = [](int64_t bytes, int64_t factor) {
      return static_cast<double>(bytes) * static_cast<double>(factor - 1);
    };
    const double more_bytes = grown(memory.activations, estimate.batch_factor) +
                              grown(memory.scratch, estimate.batch_factor) +
                              grown(memory.weights, estimate.weights_factor) -
                              static_cast<double>(estimate.saved_bytes.value_or(0));
    return within_budget(
        result, static_cast<double>(estimate.batch_factor) * (1 - gain_percent / 100), more_bytes);
  }

 private:
  bool within_budget(const Result& result, double time_factor, double more_bytes) const {
    if (budget_.latency_ms) {
      const auto ms = budgeted_latency_ms(result, budget_);
      if (!ms || !(*ms * time_factor <= *budget_.latency_ms)) return false;
    }
    const auto bytes = budgeted_bytes(result);
    return !budget_.memory_bytes || (bytes && static_cast<double>(*bytes) + more_bytes <=
                                                  static_cast<double>(*budget_.memory_bytes));
  }

  const Report& report_;
  const Machine& machine_;
  Budget budget_;
};

Suggestion suggestion_for(const Lever& lever, const Result& result, const std::string& choice,
                          double gain_percent) {
  return {.category = lever.category,
          .priority = priority_of(gain_percent),
          .effort = lever.effort,
          .action = fmt::format(fmt::runtime(lever.action), choice),
          .gain_ms = 1000 / *result.samples_per_second * gain_percent / 100,
          .gain_percent = gain_percent};
}

Suggestion from_peer(const Lever& lever, const Result& result, const Result& peer,
                     double gain_percent) {
  const std::string choice =
      lever.setting == "callers"
          ? counted(peer.concurrency, "caller") + " on " + counted(peer.threads, "thread") +
                (peer.concurrency > 1 ? " each" : "")
          : std::ranges::find(settings(), lever.setting, &Setting::heading)->phrase(peer);
  Suggestion suggestion = suggestion_for(lever, result, choice, gain_percent);
  if (result.memory_bytes && peer.memory_bytes && peer.memory_bytes->peak >= 0 &&
      peer.memory_bytes->peak < result.memory_bytes->peak) {
    suggestion.gain_bytes = result.memory_bytes->peak - peer.memory_bytes->peak;
  }
  const int64_t samples = std::min(result.latency_ms->samples, peer.latency_ms->samples);
  const bool enough = samples >= kLeastMeasuredSamples;
  suggestion.basis = enough ? "measured" : "estimated";
  suggestion.evidence = fmt::format(
      "{} gave {} samples/s against {}, with a p50 of {} against {}.",
      enough ? "It" : "In only " + counted(samples, "run") + ", it",
      format_number(*peer.samples_per_second), format_number(*result.samples_per_second),
      format_time(peer.latency_ms->p50), format_time(result.latency_ms->p50));
  return suggestion;
}

std::optional<Suggestion> from_estimate(const Lever& lever, const Result& result,
                                        const Limits& limits) {
  if (lever.estimate == nullptr || !result.traced || result.ops.empty() || result.omitted.ops > 0) {
    return {};
  }
  const auto estimate = lever.estimate(result, limits.machine());
  if (!estimate) return {};
  const double gain_percent = percent_of(estimate->saved_ms, typical_run_ms(result));
  const auto noise = noise_between(result, result);
  if (!noise || !(gain_percent >= std::max(kLeastGainPercent, -100 * std::expm1(-*noise))) ||
      !limits.allow(result, *estimate, gain_percent)) {
    return {};
  }
  Suggestion suggestion = suggestion_for(lever, result, estimate->choice, gain_percent);
  suggestion.gain_bytes = estimate->saved_bytes;
  suggestion.basis = "estimated";
  suggestion.evidence = estimate->evidence;
  return suggestion;
}

bool larger_batch_failed(const Result& result, const Report& report) {
  return std::ranges::any_of(report.failures, [&](const Failure& failure) {
    return failure.model == result.model && failure.device == result.device &&
           failure.batch_size > result.batch_size;
  });
}

std::optional<Suggestion> best_change(const Lever& lever, const Result& result,
                                      const Report& report) {
  const Limits limits(result, report);
  bool tried = lever.setting == "batch" && larger_batch_failed(result, report);
  std::optional<Suggestion> best;
  for (const Result& peer : report.results) {
    if (!peer.latency_ms || !differs_only_in(lever, result, peer)) continue;
    tried = true;
    const auto gain = clear_gain_percent(result, peer);
    if (!gain || (best && gain <= best->gain_percent) || !limits.allow(peer)) continue;
    best = from_peer(lever, result, peer, *gain);
  }
  return tried ? best : from_estimate(lever, result, limits);
}

std::optional<Suggestion> free_the_leak(const Result& result) {
  if (std::ranges::count(result.findings, "leak", &Finding::kind) == 0 || !result.memory_bytes ||
      !result.memory || result.memory->leaks.empty()) {
    return {};
  }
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

bool fits_the_cores(const Result& result, const Report& report) {
  const int64_t cores = machine_of(result, report).cores;
  return on_gpu(result) || cores <= 0 || int64_t{result.threads} * result.concurrency <= cores;
}

// The medians miss the time that callers wait for each other, and throughput follows the outliers.
// So the smaller of the two gains counts.
std::optional<double> clear_gain_percent(const Result& result, const Result& other) {
  if (!is_timed(result) || !is_timed(other)) return {};
  // Unless threads of its own shared the core, `result` was just unlucky.
  if (result.issue_rate && other.issue_rate && result.source == other.source &&
      int64_t{result.threads} * result.concurrency <= int64_t{other.threads} * other.concurrency &&
      is_more_shared(*result.issue_rate, *other.issue_rate)) {
    return {};
  }
  const auto per_sample = [](const Result& of) {
    return of.latency_ms->p50 / (static_cast<double>(of.batch_size) * of.concurrency);
  };
  const double ratio = std::max(per_sample(other) / per_sample(result),
                                *result.samples_per_second / *other.samples_per_second);
  const double gain_percent = 100 * (1 - ratio);
  if (!(gain_percent >= kLeastGainPercent)) return {};
  const auto noise = noise_between(result, other);
  return noise && -std::log(ratio) > *noise ? std::optional(gain_percent) : std::nullopt;
}

std::vector<Suggestion> suggest(const Result& result, const Report& report) {
  std::vector<Suggestion> suggestions;
  if (is_timed(result)) {
    for (const Lever& lever : kLevers) {
      if (auto change = best_change(lever, result, report))
        suggestions.push_back(std::move(*change));
    }
  }
  std::ranges::stable_sort(suggestions, std::greater{}, &Suggestion::gain_percent);
  if (auto suggestion = free_the_leak(result)) suggestions.push_back(std::move(*suggestion));
  return suggestions;
}

}  // namespace tenscope::detail
