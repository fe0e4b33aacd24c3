// Batch norm, layer norm and softmax.
#pragma once

#include "tenscope/detail/op.hpp"

namespace tenscope::detail {

struct BatchNormOp final : Op {
  enum Input : uint8_t { kX, kWeight, kBias, kMean, kVariance };
  explicit BatchNormOp(float value) : epsilon(value) {}
  float epsilon;

  std::string_view kind() const override { return "batch_norm"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
  bool fusable() const override { return true; }
};

/// Inputs: x, weight, bias.
struct LayerNormOp final : Op {
  explicit LayerNormOp(float value) : epsilon(value) {}
  float epsilon;

  std::string_view kind() const override { return "layer_norm"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

struct SoftmaxOp final : Op {
  /// Find the largest, subtract it, exp, sum, divide.
  static constexpr int64_t kFlopsPerElement = 5;
  explicit SoftmaxOp(int value) : axis(value) {}
  int axis;

  std::string_view kind() const override { return "softmax"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

}  // namespace tenscope::detail
