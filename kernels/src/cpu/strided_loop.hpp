// Walks tensors of one shape and any strides together, in two-dimensional blocks.
#pragma once

#include <array>

#include "cpu/cpu_queue.hpp"

namespace tenscope::detail::cpu {

template <size_t kTensors>
class StridedLoop {
 public:
  using Offsets = std::array<int64_t, kTensors>;

  /// Axes are walked in `order`. Neighbours that every tensor lays out as one are merged.
  StridedLoop(const Shape& shape, const Order& order, const std::array<Shape, kTensors>& strides) {
    for (int i = shape.rank() - 1; i >= 0; --i) {
      const auto axis = static_cast<int>(order[i]);
      if (shape[axis] == 1) continue;
      Axis next{shape[axis]};
      bool continues = rank_ > 0;
      for (size_t t = 0; t < kTensors; ++t) {
        next.strides[t] = strides[t][axis];
        continues = continues && next.strides[t] == outer().size * outer().strides[t];
      }
      if (continues) {
        outer().size *= next.size;
      } else {
        axes_[rank_++] = next;
      }
    }
  }

  /// From one element of a row to the next; 0 for all if the rows have one element.
  const Offsets& column_strides() const { return axes_[0].strides; }

  int64_t size() const {
    int64_t places = 1;
    for (int axis = 0; axis < rank_; ++axis) places *= axes_[axis].size;
    return places;
  }

  /// Of one of the `size()` places.
  Offsets offsets_at(int64_t place) const {
    Offsets offsets{};
    for (int axis = 0; axis < rank_; place /= axes_[axis++].size)
      advance(offsets, axis, place % axes_[axis].size);
    return offsets;
  }

  /// Calls `visit(offsets, count)` for pieces of rows, none longer than `most_columns`. Pieces of
  /// neighbouring rows are visited together, so short ones let a transposition stay in cache.
  /// Each place counts as `weight` elements of work.
  template <class Visit>
  void run(const Launch& launch, int64_t most_columns, Visit visit, int64_t weight = 1) const {
    most_columns = divide_up(most_columns, weight);
    const Split columns(axes_[0].size, 16, divide_up(axes_[0].size, most_columns));
    const Split rows(axes_[1].size, 1,
                     divide_up(axes_[1].size * columns.largest() * weight, kTaskElements));
    int64_t blocks = rows.parts() * columns.parts();
    for (int axis = 2; axis < rank_; ++axis) blocks *= axes_[axis].size;

    for_each_item(launch, blocks, rows.largest() * columns.largest() * weight, [&](int64_t block) {
      const Range column_range = columns[block % columns.parts()];
      block /= columns.parts();
      const Range row_range = rows[block % rows.parts()];
      block /= rows.parts();
      Offsets offsets{};
      advance(offsets, 0, column_range.begin);
      advance(offsets, 1, row_range.begin);
      for (int axis = 2; axis < rank_; block /= axes_[axis++].size) {
        advance(offsets, axis, block % axes_[axis].size);
      }
      for (int64_t row = 0; row < row_range.size(); ++row, advance(offsets, 1, 1)) {
        visit(offsets, column_range.size());
      }
    });
  }

 private:
  struct Axis {
    int64_t size = 1;
    Offsets strides{};
  };

  Axis& outer() { return axes_[rank_ - 1]; }

  void advance(Offsets& offsets, int axis, int64_t steps) const {
    for (size_t t = 0; t < kTensors; ++t) offsets[t] += steps * axes_[axis].strides[t];
  }

  /// Innermost first.
  std::array<Axis, Shape::kMaxRank> axes_;
  int rank_ = 0;
};

}  // namespace tenscope::detail::cpu
