// The attributes of the ops in tenscope/ops.hpp, for passes and back ends.
#pragma once

#include "tenscope/detail/op.hpp"
#include "tenscope/ops.hpp"

namespace tenscope::detail {

/// A function of one element. Those that PyTorch has are as it defines them.
enum class Activation : uint8_t {
  none,
  relu,
  gelu,
  gelu_tanh,
  relu6,
  sigmoid,
  silu,
  hard_sigmoid,
  hard_swish,
  tanh,
  erf,
  sqrt,
};
/// Integers wrap, and divide towards zero; a division by zero gives 0. `power` is for floats.
enum class Arithmetic : uint8_t { add, subtract, multiply, divide, maximum, minimum, power };
enum class Reduction : uint8_t { sum, mean, max };

/// Element-wise operations in one use of the activation.
int64_t activation_flops(Activation activation);

/// activation(product(x, weight) + bias + residual). Only passes add the last two parts.
struct ProductOp : Op {
  enum Input : uint8_t { kX, kWeight, kBias, kResidual };

  Activation activation = Activation::none;

  /// The axis of the result that the weight's first axis becomes.
  virtual int channel_axis() const = 0;
  virtual std::shared_ptr<ProductOp> clone() const = 0;
  Cost cost(Inputs inputs, const Shape& output) const override;
};

struct LinearOp final : ProductOp {
  std::string_view kind() const override { return "linear"; }
  TensorType infer(Inputs inputs) const override;
  int channel_axis() const override { return -1; }
  std::shared_ptr<ProductOp> clone() const override { return std::make_shared<LinearOp>(*this); }
};

struct Conv2dOp final : ProductOp {
  explicit Conv2dOp(const Conv2dOptions& value) : options(value) {}
  Conv2dOptions options;

  std::string_view kind() const override { return "conv2d"; }
  TensorType infer(Inputs inputs) const override;
  std::string attributes() const override;
  int channel_axis() const override { return 1; }
  std::shared_ptr<ProductOp> clone() const override { return std::make_shared<Conv2dOp>(*this); }
};

/// a [..., M, K] times b, which is [K, N] or has the same leading axes as a.
struct MatmulOp final : Op {
  std::string_view kind() const override { return "matmul"; }
  TensorType infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
};

/// softmax(scale * q k^T + mask) v. The mask may be left out, and broadcasts to the scores.
struct AttentionOp final : Op {
  enum Input : uint8_t { kQ, kK, kV, kMask };
  /// Positive. Unset, it is 1 / sqrt(depth).
  std::optional<float> scale;
  /// Whether a query whose scores are all minus infinity gives zeros, and not NaN.
  bool zeros_if_all_masked = false;

  float scale_for(int64_t depth) const;
  std::string_view kind() const override { return "attention"; }
  TensorType infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

struct BatchNormOp final : Op {
  enum Input : uint8_t { kX, kWeight, kBias, kMean, kVariance };
  explicit BatchNormOp(float value) : epsilon(value) {}
  float epsilon;

  std::string_view kind() const override { return "batch_norm"; }
  TensorType infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

/// Inputs: x, weight, bias.
struct LayerNormOp final : Op {
  explicit LayerNormOp(float value) : epsilon(value) {}
  float epsilon;

  std::string_view kind() const override { return "layer_norm"; }
  TensorType infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

struct SoftmaxOp final : Op {
  /// Find the largest, subtract it, exp, sum, divide.
  static constexpr int64_t kFlopsPerElement = 5;
  explicit SoftmaxOp(int value) : axis(value) {}
  int axis;

  std::string_view kind() const override { return "softmax"; }
  TensorType infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

struct ActivationOp final : Op {
  explicit ActivationOp(Activation value) : activation(value) {}
  Activation activation;

  std::string_view kind() const override;
  TensorType infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
};

/// The two inputs broadcast.
struct ArithmeticOp final : Op {
  explicit ArithmeticOp(Arithmetic value) : arithmetic(value) {}
  Arithmetic arithmetic;

  std::string_view kind() const override;
  TensorType infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
};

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
  TensorType infer(Inputs inputs) const override;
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
  TensorType infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

struct ConcatOp final : Op {
  explicit ConcatOp(int value) : axis(value) {}
  int axis;

  std::string_view kind() const override { return "concat"; }
  TensorType infer(Inputs inputs) const override;
  std::string attributes() const override;
};

/// The same values, dense in `order` and of type `dtype`.
struct CopyOp final : Op {
  CopyOp(const Order& layout, DType type) : order(layout), dtype(type) {}
  Order order;
  DType dtype;

  std::string_view kind() const override { return "copy"; }
  TensorType infer(Inputs inputs) const override { return {dtype, inputs[0].shape()}; }
  std::string attributes() const override;
  std::optional<Order> fixed_order() const override { return order; }
};

}  // namespace tenscope::detail
