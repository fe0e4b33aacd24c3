// From a thread's number to the places of its elements.
#pragma once

#include "cuda/elements/forms.hpp"

namespace tenscope::detail::cuda {

/// Division by a number that is known beforehand. A GPU has no instruction for it, so this
/// multiplies instead (Granlund and Montgomery, 1994), where the numbers fit in 31 bits.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int64_t value) : value_(value) {
    if (value >= kLimit) return;
    while ((int64_t{1} << shift_) < value) ++shift_;
    multiplier_ = static_cast<uint32_t>((((int64_t{1} << shift_) - value) << 32) / value + 1);
  }

  template <class Index = int64_t>
  constexpr Index value() const {
    return static_cast<Index>(value_);
  }

  /// Divides `number`, which is not negative, in place, and gives the remainder.
  template <class Index>
  constexpr Index split(Index& number) const {
    if constexpr (sizeof(Index) == 8) {
      if ((number | value_) >= kLimit) {
        const int64_t remainder = number % value_;
        number /= value_;
        return remainder;
      }
    }
    const auto small = static_cast<uint32_t>(number);
    const uint32_t quotient =
        (static_cast<uint32_t>(uint64_t{small} * multiplier_ >> 32) + small) >> shift_;
    number = quotient;
    return small - quotient * static_cast<uint32_t>(value_);
  }

 private:
  static constexpr int64_t kLimit = int64_t{1} << 31;
  int64_t value_ = 1;
  uint32_t multiplier_ = 1;
  uint32_t shift_ = 0;
};

/// A walk over up to three tensors of one shape and any strides. An item is `lanes` elements.
struct Walk {
  static constexpr int kTensors = 3;
  template <class Index>
  struct Offsets {
    Index of[kTensors];
  };
  struct Axis {
    Divisor size;
    Offsets<int64_t> strides = {};
  };

  /// Innermost first. There is at least one.
  Axis axes[Shape::kMaxRank];
  int rank = 1;
  int lanes = 1;
  int64_t items = 1;

  /// Whether all lanes of an item are the same element of the tensor.
  constexpr bool repeats(int tensor) const { return axes[0].strides.of[tensor] == 0; }

  template <class Index>
  constexpr Offsets<Index> offsets(Index item) const {
    Offsets<Index> at = {};
    const auto step = [&](const Axis& axis, Index index) {
      for (int t = 0; t < kTensors; ++t) at.of[t] += index * static_cast<Index>(axis.strides.of[t]);
    };
    if (rank == 1) {
      step(axes[0], item);
      return at;
    }
    for (int axis = 0; axis < rank; ++axis) {
      step(axes[axis], axis + 1 < rank ? axes[axis].size.split(item) : item);
    }
    return at;
  }
};

}  // namespace tenscope::detail::cuda
