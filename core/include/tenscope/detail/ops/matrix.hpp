// Ops made of multiply-adds.
#pragma once

#include "tenscope/detail/ops/elementwise.hpp"
#include "tenscope/ops.hpp"

namespace tenscope::detail {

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
  ResultTypes infer(Inputs inputs) const override;
  int channel_axis() const override { return -1; }
  std::shared_ptr<ProductOp> clone() const override { return std::make_shared<LinearOp>(*this); }
};

struct Conv2dOp final : ProductOp {
  explicit Conv2dOp(const Conv2dOptions& value) : options(value) {}
  Conv2dOptions options;

  /// Whether a result needs one pixel, the one at its own place.
  bool is_pointwise(const Shape& weight) const {
    return weight[2] * weight[3] == 1 && options.stride == 1 && options.padding == 0;
  }
  /// Whether each of several groups has one channel in and out.
  bool is_depthwise(const Shape& weight) const {
    return options.groups > 1 && weight[0] == options.groups && weight[1] == 1;
  }

  std::string_view kind() const override { return "conv2d"; }
  ResultTypes infer(Inputs inputs) const override;
  std::string attributes() const override;
  int channel_axis() const override { return 1; }
  std::shared_ptr<ProductOp> clone() const override { return std::make_shared<Conv2dOp>(*this); }
};

/// No `ProductOp`, since its weight's first axis is the input's channels. No pass fuses into it.
struct ConvTranspose2dOp final : Op {
  enum Input : uint8_t { kX, kWeight, kBias };
  explicit ConvTranspose2dOp(const ConvTranspose2dOptions& value) : options(value) {}
  ConvTranspose2dOptions options;

  std::string_view kind() const override { return "conv_transpose2d"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

/// a [..., M, K] times b, which is [K, N] or has the same leading axes as a.
struct MatmulOp final : Op {
  std::string_view kind() const override { return "matmul"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
};

/// softmax(scale * q k^T + mask) v. The mask may be left out, and broadcasts to the scores.
struct AttentionOp final : Op {
  enum Input : uint8_t { kQ, kK, kV, kMask };
  explicit AttentionOp(const AttentionOptions& value = {}) : options(value) {}
  AttentionOptions options;
  /// Whether both products take operands that are quantised token by token as it runs.
  bool in_int8 = false;

  float scale_for(int64_t depth) const;
  std::string_view kind() const override { return "attention"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

/// Without stride, dilation or groups: what Winograd's method computes.
inline bool is_plain_3x3(const Conv2dOptions& options, const Shape& weight) {
  return weight[2] == 3 && weight[3] == 3 && options.groups == 1 && options.stride == 1 &&
         options.dilation == 1;
}

}  // namespace tenscope::detail
