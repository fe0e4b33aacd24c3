// A timeline that covers any length of time in bounded memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tenscope::detail {

/// When it is full, neighbours merge, and later points arrive merged alike. The first point is
/// kept as it came. `absorb(earlier, later, share)` merges two, `share` being the later's weight.
template <class Point, void (*absorb)(Point&, const Point&, double)>
class BoundedSeries {
 public:
  /// The capacity is at least 4.
  explicit BoundedSeries(size_t capacity) : capacity_(capacity) {}

  /// After this, `add` does not allocate.
  void reserve() { points_.reserve(capacity_); }

  void add(Point point) {
    if (in_last_ < stride_) {
      ++in_last_;
      absorb(points_.back(), point, 1.0 / static_cast<double>(in_last_));
      return;
    }
    append() = point;
  }

  void clear() {
    points_.clear();
    stride_ = in_last_ = 1;
  }

  const std::vector<Point>& points() const { return points_; }

 private:
  [[gnu::noinline]] Point& append() {
    if (points_.size() >= capacity_) halve();
    in_last_ = 1;
    return points_.emplace_back();
  }

  void halve() {
    size_t kept = 1;
    for (size_t i = 1; i < points_.size(); i += 2, ++kept) {
      points_[kept] = points_[i];
      if (i + 1 < points_.size()) absorb(points_[kept], points_[i + 1], 0.5);
    }
    points_.resize(kept);
    stride_ *= 2;
  }

  size_t capacity_;
  int64_t stride_ = 1;
  int64_t in_last_ = 1;
  std::vector<Point> points_;
};

}  // namespace tenscope::detail
