// Ops that combine many elements into one.
#pragma once

#include "tenscope/detail/op.hpp"
#include "tenscope/ops.hpp"

namespace tenscope::detail {

enum class Reduction : uint8_t { sum, mean, max };

struct Pool2dOp final : Op {
  Pool2dOp(Reduction how, const Pool2dOptions& options)
      : reduction(how),
        window(options.window),
        stride(options.stride.value_or(options.window)),
        padding(options.padding) {}
  Reduction reduction;
  Size2d window;
  Size2d stride;
  Size2d padding;

  std::string_view kind() const override;
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

/// The reduced axes stay in the result, with size 1.
struct ReduceOp final : Op {
  ReduceOp(Reduction how, uint32_t mask) : reduction(how), axis_mask(mask) {}
  Reduction reduction;
  uint32_t axis_mask;

  bool reduces(int64_t axis) const { return (axis_mask >> axis & 1) != 0; }
  std::string_view kind() const override;
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

/// Of equal elements, an `arg` takes the first and a `last_arg` the last. A NaN is the extreme.
enum class Fold : uint8_t { sum, product, max, min, arg_max, arg_min, last_arg_max, last_arg_min };

constexpr bool gives_index(Fold fold) { return fold >= Fold::arg_max; }

/// Reduces one axis of any type of number, and leaves it with size 1. An index is i64.
struct FoldOp final : Op {
  FoldOp(Fold how, int along) : fold(how), axis(along) {}
  Fold fold;
  int axis;

  std::string_view kind() const override;
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

}  // namespace tenscope::detail
