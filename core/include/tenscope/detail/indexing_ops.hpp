// Ops that choose and place elements, which imported models need. They take every element type.
#pragma once

#include "tenscope/detail/op.hpp"

namespace tenscope::detail {

enum class Comparison : uint8_t { equal, less, less_or_equal };

/// Two inputs of one type, which broadcast. The result is boolean, and false beside a NaN.
struct CompareOp final : Op {
  explicit CompareOp(Comparison value) : comparison(value) {}
  Comparison comparison;

  std::string_view kind() const override;
  TensorType infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
};

/// Inputs: a boolean condition, the value where it holds and the value elsewhere. All broadcast.
struct SelectOp final : Op {
  std::string_view kind() const override { return "where"; }
  TensorType infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
};

/// Inputs: a table, and i32 or i64 indices along its `axis`, whose shape takes that axis's place.
/// Negative ones count from the end. One outside the table is an error when the op runs.
struct GatherOp final : Op {
  explicit GatherOp(int value) : axis(value) {}
  int axis;

  std::string_view kind() const override { return "gather"; }
  TensorType infer(Inputs inputs) const override;
  std::string attributes() const override;
};

/// Adds `before[axis]` and `after[axis]` elements of `value`, none negative, along each axis.
struct PadOp final : Op {
  PadOp(const Shape& leading, const Shape& trailing, double filler)
      : before(leading), after(trailing), value(filler) {}
  Shape before;
  Shape after;
  double value;

  std::string_view kind() const override { return "pad"; }
  TensorType infer(Inputs inputs) const override;
  std::string attributes() const override;
};

/// Each element becomes the sum of those up to and including it along `axis`.
struct CumulativeSumOp final : Op {
  explicit CumulativeSumOp(int value) : axis(value) {}
  int axis;

  std::string_view kind() const override { return "cumsum"; }
  TensorType infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

}  // namespace tenscope::detail
