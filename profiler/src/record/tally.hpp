// Figures that one thread writes, with plain stores, while any thread reads.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "moments.hpp"

namespace tenscope::detail {

template <class T>
class Published {
 public:
  T get() const { return value_.load(std::memory_order_acquire); }
  void set(T value) { value_.store(value, std::memory_order_release); }
  void add(T change) { set(value_.load(std::memory_order_relaxed) + change); }

 private:
  std::atomic<T> value_{};
};

/// Running moments. Squares are summed around the first value, which keeps the deviation accurate
/// without a division for each value. Sums of nanoseconds are exact up to 104 days.
class Tally {
 public:
  bool empty() const { return finished_.get() == 0; }

  void add(double value) {
    const int64_t count = finished_.get();
    begun_.set(count + 1);
    if (count == 0) [[unlikely]] {
      first_.set(value);
      min_.set(value);
      max_.set(value);
    }
    const double offset = value - first_.get();
    sum_.add(value);
    squares_.add(offset * offset);
    min_.set(std::min(min_.get(), value));
    max_.set(std::max(max_.get(), value));
    finished_.set(count + 1);
  }

  /// No thread may be reading.
  void clear() {
    begun_.set(0);
    finished_.set(0);
    sum_.set(0);
    squares_.set(0);
  }

  /// Tries again while the writer is inside `add`. If that lasts, because the writer lost its core
  /// there, the sums may hold one value more than the count.
  Moments read() const {
    constexpr int most_tries = 1000;
    for (int tries = 1;; ++tries) {
      Moments moments{finished_.get(), sum_.get(), squares_.get(), min_.get(), max_.get()};
      const double first = first_.get();
      if (begun_.get() != moments.count && tries < most_tries) continue;
      if (moments.count == 0) return {};
      const double offset = moments.mean() - first;
      moments.squared_deviations = std::max(
          0.0, moments.squared_deviations - offset * offset * static_cast<double>(moments.count));
      return moments;
    }
  }

 private:
  Published<int64_t> begun_, finished_;
  Published<double> first_, sum_, squares_, min_, max_;
};

}  // namespace tenscope::detail
