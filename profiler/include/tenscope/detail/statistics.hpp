// Percentiles, and how far samples pin them down. No distribution is assumed, only that the
// samples are independent. Percentiles run from 0 to 100, and confidence is 95%.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "tenscope/result.hpp"

namespace tenscope::detail {

/// By NumPy's linear method. `sorted` is not empty.
double percentile_of(std::span<const double> sorted, double percentile);

/// `samples` is not empty.
LatencyStats latency_stats(std::span<const double> samples);

/// One-sided bounds; empty where the samples are too few.
struct PercentileBounds {
  std::optional<double> low, high;
};
PercentileBounds percentile_bounds(std::span<const double> sorted, double percentile);

/// The fewest samples that bound a percentile below 100 from above: 299 for p99.
int64_t samples_to_bound(double percentile);

}  // namespace tenscope::detail
