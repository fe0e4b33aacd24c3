#include "tenscope/detail/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "moments.hpp"

namespace tenscope::detail {
namespace {

constexpr double kDoubt = 0.05;

/// The largest k for which the k-th smallest of `count` samples is above the quantile `q` with a
/// chance of at most `risk`; 0 if there is none. The number of samples below q is binomial.
size_t rank_below(size_t count, double q, double risk) {
  if (q <= 0) return 0;
  if (q >= 1) return count;
  const auto n = static_cast<double>(count);
  double log_term = n * std::log1p(-q);
  double chance = 0;
  for (size_t below = 0; below < count; ++below) {
    chance += std::exp(log_term);
    if (chance > risk) return below;
    const auto k = static_cast<double>(below);
    log_term += std::log((n - k) / (k + 1) * q / (1 - q));
  }
  return count;
}

PercentileBounds bounds(std::span<const double> sorted, double q, double risk_each_side) {
  PercentileBounds result;
  if (const size_t rank = rank_below(sorted.size(), q, risk_each_side)) {
    result.low = sorted[rank - 1];
  }
  if (const size_t rank = rank_below(sorted.size(), 1 - q, risk_each_side)) {
    result.high = sorted[sorted.size() - rank];
  }
  return result;
}

}  // namespace

double percentile_of(std::span<const double> sorted, double percentile) {
  const double position = static_cast<double>(sorted.size() - 1) * (percentile / 100);
  const auto below = static_cast<size_t>(position);
  if (below + 1 >= sorted.size()) return sorted.back();
  return std::lerp(sorted[below], sorted[below + 1], position - static_cast<double>(below));
}

LatencyStats latency_stats(std::span<const double> samples) {
  Moments moments;
  for (const double sample : samples) moments.merge({1, sample, 0, sample, sample});
  const Statistics basic = moments.statistics();
  std::vector<double> sorted(samples.begin(), samples.end());
  std::ranges::sort(sorted);
  const auto [low, high] = bounds(sorted, 0.5, kDoubt / 2);
  return {.mean = basic.mean,
          .std = basic.std,
          .min = basic.min,
          .max = basic.max,
          .p50 = percentile_of(sorted, 50),
          .p90 = percentile_of(sorted, 90),
          .p95 = percentile_of(sorted, 95),
          .p99 = percentile_of(sorted, 99),
          .samples = moments.count,
          .p50_low = low,
          .p50_high = high};
}

PercentileBounds percentile_bounds(std::span<const double> sorted, double percentile) {
  return bounds(sorted, percentile / 100, kDoubt);
}

int64_t samples_to_bound(double percentile) {
  return static_cast<int64_t>(std::ceil(std::log(kDoubt) / std::log(percentile / 100)));
}

}  // namespace tenscope::detail
