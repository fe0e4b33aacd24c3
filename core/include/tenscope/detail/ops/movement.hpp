// Ops that move elements without computing. They take every element type.
#pragma once

#include "tenscope/detail/op.hpp"

namespace tenscope::detail {

struct ConcatOp final : Op {
  explicit ConcatOp(int value) : axis(value) {}
  int axis;

  std::string_view kind() const override { return "concat"; }
  ResultTypes infer(Inputs inputs) const override;
  std::string attributes() const override;
};

/// The same values, dense in `order` and of type `dtype`. An integer that it can't hold wraps.
struct CopyOp final : Op {
  CopyOp(const Order& layout, DType type) : order(layout), dtype(type) {}
  Order order;
  DType dtype;

  std::string_view kind() const override { return "copy"; }
  ResultTypes infer(Inputs inputs) const override { return {dtype, inputs[0].shape()}; }
  std::string attributes() const override;
  std::optional<Order> fixed_order() const override { return order; }
};

/// Adds `before[axis]` and `after[axis]` elements of `value`, none negative, along each axis.
struct PadOp final : Op {
  PadOp(const Shape& leading, const Shape& trailing, double filler)
      : before(leading), after(trailing), value(filler) {}
  Shape before;
  Shape after;
  double value;

  std::string_view kind() const override { return "pad"; }
  ResultTypes infer(Inputs inputs) const override;
  std::string attributes() const override;
};

}  // namespace tenscope::detail
