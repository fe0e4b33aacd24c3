// Statistics that merge exactly, whichever way the values were split.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "saturating.hpp"
#include "tenscope/result.hpp"

namespace tenscope::detail {

struct Moments {
  int64_t count = 0;
  double sum = 0;
  double squared_deviations = 0;
  double min = 0, max = 0;

  static Moments of(const Statistics& statistics, int64_t count) {
    const auto n = static_cast<double>(count);
    return {count, statistics.mean * n, statistics.std * statistics.std * n, statistics.min,
            statistics.max};
  }

  double mean() const { return count > 0 ? sum / static_cast<double>(count) : 0; }

  void merge(const Moments& other) {
    if (other.count == 0) return;
    if (count == 0) {
      *this = other;
      return;
    }
    const double gap = other.mean() - mean();
    const auto a = static_cast<double>(count);
    const auto b = static_cast<double>(other.count);
    squared_deviations += other.squared_deviations + gap * gap * a * b / (a + b);
    count = saturating_sum(count, other.count);
    sum += other.sum;
    min = std::min(min, other.min);
    max = std::max(max, other.max);
  }

  /// In a unit that is `unit` times as large as that of the values.
  Statistics statistics(double unit = 1) const {
    if (count == 0) return {};
    const double deviation = std::sqrt(squared_deviations / static_cast<double>(count));
    return {mean() / unit, deviation / unit, min / unit, max / unit};
  }
};

}  // namespace tenscope::detail
