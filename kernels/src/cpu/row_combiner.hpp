// What pooling and reductions share.
#pragma once

#include <array>
#include <span>

#include "tenscope/detail/ops/reduction.hpp"

namespace tenscope::detail::cpu {

/// Reduces any number of rows into one, a group at a time, by `combine(rows, scale, out)`.
template <class T, class Combine>
class RowCombiner {
 public:
  RowCombiner(Combine combine, std::span<T> out) : combine_(combine), out_(out) {}

  void add(const T* row) {
    if (count_ == rows_.size()) {
      finish(1.0F);
      rows_[0] = out_.data();
      count_ = 1;
    }
    rows_[count_++] = row;
  }

  void finish(float scale) {
    combine_(std::span<const T* const>(rows_.data(), count_), scale, out_);
  }

 private:
  Combine combine_;
  std::span<T> out_;
  std::array<const T*, 64> rows_;
  size_t count_ = 0;
};

inline float scale_of(Reduction reduction, int64_t count) {
  return reduction == Reduction::mean ? 1 / static_cast<float>(count) : 1.0F;
}

}  // namespace tenscope::detail::cpu
