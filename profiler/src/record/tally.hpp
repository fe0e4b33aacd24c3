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
/// without a division for each value.
template <class Value>
class Tally {
 public:
  bool empty() const { return finished_.get() == 0; }

  [[gnu::always_inline]] void add(Value value) {
    const int64_t count = finished_.get();
    begun_.set(count + 1);
    if (count == 0) [[unlikely]] {
      first_.set(value);
      min_.set(value);
      max_.set(value);
    }
    sum_.add(value);
    const auto offset = static_cast<double>(value - first_.get());
    squares_.add(offset * offset);
    if (value < min_.get()) min_.set(value);
    if (value > max_.get()) max_.set(value);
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
    constexpr int kMostTries = 1000;
    for (int tries = 1;; ++tries) {
      Moments moments{finished_.get(), number(sum_), squares_.get(), number(min_), number(max_)};
      const double first = number(first_);
      if (begun_.get() != moments.count && tries < kMostTries) continue;
      if (moments.count == 0) return {};
      const double offset = moments.mean() - first;
      moments.squared_deviations = std::max(
          0.0, moments.squared_deviations - offset * offset * static_cast<double>(moments.count));
      return moments;
    }
  }

 private:
  static double number(const Published<Value>& value) { return static_cast<double>(value.get()); }

  Published<int64_t> begun_, finished_;
  Published<Value> first_, sum_, min_, max_;
  Published<double> squares_;
};

}  // namespace tenscope::detail
