#include "tenscope/detail/budget.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tenscope/detail/statistics.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

/// What a latency budget is held against.
struct Latencies {
  std::optional<LatencyStats> all;
  /// The host copies, which `all` lacks and `sorted_ms` has. Under load they are part of each run.
  double copies_ms = 0;
  std::vector<double> sorted_ms;
};

Latencies latencies_of(const Result& result) {
  Latencies latencies = result.load ? Latencies{result.load->latency_ms}
                                    : Latencies{result.latency_ms, result.transfer_ms.value_or(0)};
  for (const double sample : result.load ? result.load->samples_ms : result.samples_ms) {
    if (std::isfinite(sample)) latencies.sorted_ms.push_back(sample + latencies.copies_ms);
  }
  std::ranges::sort(latencies.sorted_ms);
  return latencies;
}

}  // namespace

void check_budget(const Budget& budget) {
  if (budget.latency_ms && !(std::isfinite(*budget.latency_ms) && *budget.latency_ms > 0)) {
    throw InvalidInput(
        fmt::format("the latency budget is {} ms, but must be above 0", *budget.latency_ms));
  }
  if (budget.memory_bytes && *budget.memory_bytes <= 0) {
    throw InvalidInput(
        fmt::format("the memory budget is {} bytes, but must be above 0", *budget.memory_bytes));
  }
  if (const auto points = budget.max_accuracy_loss; points && !(*points >= 0 && *points <= 100)) {
    throw InvalidInput(
        fmt::format("the accuracy loss is {} points, but must be from 0 to 100", *points));
  }
  if (!(budget.percentile > 0 && budget.percentile < 100)) {
    throw InvalidInput(fmt::format("the budget's percentile is {}, but must be between 0 and 100",
                                   budget.percentile));
  }
}

// A saved report may keep only some samples, but its usual percentiles are those of all.
std::optional<double> budgeted_latency_ms(const Result& result, const Budget& budget) {
  const Latencies latencies = latencies_of(result);
  if (latencies.sorted_ms.empty()) return {};
  if (const auto& all = latencies.all; all && all->samples > std::ssize(latencies.sorted_ms)) {
    for (const auto& [percentile, ms] :
         {std::pair{50.0, all->p50}, {90, all->p90}, {95, all->p95}, {99, all->p99}}) {
      if (percentile == budget.percentile) return ms + latencies.copies_ms;
    }
  }
  return percentile_of(latencies.sorted_ms, budget.percentile);
}

std::optional<int64_t> budgeted_bytes(const Result& result) {
  if (!result.memory_bytes) return {};
  return std::max(result.memory_bytes->peak, result.memory_bytes->reserved);
}

std::optional<double> accuracy_loss(const Result& result) {
  if (result.precision == "fp32") return 0;
  const Accuracy accuracy = result.accuracy.value_or(Accuracy{});
  if (accuracy.top1_percent && accuracy.fp32_top1_percent)
    return *accuracy.fp32_top1_percent - *accuracy.top1_percent;
  return accuracy.agreement_percent ? std::optional(100 - *accuracy.agreement_percent)
                                    : std::nullopt;
}

bool fits_accuracy(const Result& result, const Budget& budget) {
  constexpr double kRounding = 1e-9;
  const std::optional<double> loss = accuracy_loss(result);
  return !budget.max_accuracy_loss || (loss && *loss <= *budget.max_accuracy_loss + kRounding);
}

Verdict latency_verdict(const Result& result, const Budget& budget) {
  const std::optional<Load>& load = result.load;
  if (load && load->overloaded) return Verdict::over;
  if (!budget.latency_ms) return Verdict::within;
  const double limit = *budget.latency_ms;
  const auto [low, high] = percentile_bounds(latencies_of(result).sorted_ms, budget.percentile);
  const bool holds_for_long = !load || (load->percentile >= budget.percentile &&
                                        load->predicted_ms && *load->predicted_ms <= limit);
  if (high && *high <= limit && holds_for_long) return Verdict::within;
  return low && *low > limit ? Verdict::over : Verdict::undecided;
}

}  // namespace tenscope::detail
