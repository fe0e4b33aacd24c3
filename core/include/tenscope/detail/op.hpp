// What an op is, and the one call that applies it.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenscope/detail/storage.hpp"

namespace tenscope::detail {

/// An op's operands. An optional one that is left out is an undefined tensor.
using Inputs = std::span<const Tensor>;

struct Cost {
  /// Multiply-adds of convolutions and matrix products.
  int64_t macs = 0;
  /// All other arithmetic. A comparison, a division or a function such as exp counts as one.
  int64_t elementwise_flops = 0;
};

/// An op's attributes, shape rule and cost. Its kernels live in the back ends.
class Op {
 public:
  virtual ~Op() = default;

  virtual std::string_view kind() const = 0;
  /// Checks the operands' shapes and types, and gives the result's.
  virtual TensorType infer(Inputs inputs) const = 0;
  virtual Cost cost(Inputs /*inputs*/, const Shape& /*output*/) const { return {}; }
  /// Text that differs between any two ops of a kind that compute different things.
  virtual std::string attributes() const { return {}; }
  /// The layout of the result, for an op whose purpose is that layout.
  virtual std::optional<Order> fixed_order() const { return std::nullopt; }
};

using OpPtr = std::shared_ptr<const Op>;

/// Runs the op now, adds it to the graph that its inputs belong to, or derives a constant.
Tensor apply(OpPtr op, std::vector<Tensor> inputs, Where where);

/// `tensor`, or a copy if it is not dense in `order` or has another type.
Tensor with_layout(const Tensor& tensor, const Order& order, DType dtype, Where where);

/// The path of the innermost `LayerScope` on this thread.
std::string_view current_layer();

}  // namespace tenscope::detail
