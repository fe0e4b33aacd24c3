// Norms and softmax.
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

/// Inputs: x and a weight. It divides by the root mean square of the last axis.
struct RmsNormOp final : Op {
  explicit RmsNormOp(float value) : epsilon(value) {}
  float epsilon;

  std::string_view kind() const override { return "rms_norm"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

/// Inputs: x [batch, channels, ...], and a weight and a bias for each channel. Each group of
/// channels of each image is standardised by itself.
struct GroupNormOp final : Op {
  GroupNormOp(int64_t count, float value) : groups(count), epsilon(value) {}
  int64_t groups;
  float epsilon;

  std::string_view kind() const override { return "group_norm"; }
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

/// It costs as much: a subtraction takes the place of the division.
struct LogSoftmaxOp final : Op {
  explicit LogSoftmaxOp(int value) : axis(value) {}
  int axis;

  std::string_view kind() const override { return "log_softmax"; }
  ResultTypes infer(Inputs inputs) const override { return type_of(inputs[0]); }
  Cost cost(Inputs inputs, const Shape& output) const override {
    return SoftmaxOp(axis).cost(inputs, output);
  }
  std::string attributes() const override { return SoftmaxOp(axis).attributes(); }
};

}  // namespace tenscope::detail
