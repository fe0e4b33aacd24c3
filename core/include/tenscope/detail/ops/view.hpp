// Views, as a graph or a constant remembers them.
#pragma once

#include <variant>

#include "tenscope/detail/op.hpp"

namespace tenscope::detail {

/// It costs nothing, unless the layout of its source forces a reshape to copy.
struct ViewOp final : Op {
  struct Reshape {};
  struct Expand {};
  struct Permute {
    Order axes;
  };
  struct Slice {
    int axis;
    int64_t begin;
  };
  using How = std::variant<Reshape, Expand, Permute, Slice>;

  ViewOp(const How& change, const Shape& result) : how(change), shape(result) {}
  How how;
  Shape shape;

  /// The same view of `source`, whatever its strides are.
  Tensor of(const Tensor& source, Where where = {}) const;

  std::string_view kind() const override { return "view"; }
  ResultTypes infer(Inputs inputs) const override { return {inputs[0].dtype(), shape}; }
};

}  // namespace tenscope::detail
