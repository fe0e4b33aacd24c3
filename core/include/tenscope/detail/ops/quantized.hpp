// Ops on 8-bit values, each of which stands for scale * (value - zero point).
#pragma once

#include <optional>

#include "tenscope/detail/ops/matrix.hpp"

namespace tenscope::detail {

/// Of a u8 tensor.
struct Quantization {
  float scale = 1;
  int32_t zero_point = 0;

  Tensor scale_constant() const;
  Tensor zero_constant() const;
  friend bool operator==(const Quantization&, const Quantization&) = default;
};

/// What two tensors say, if each is one known number and the scale is positive and finite.
std::optional<Quantization> known_quantization(const Tensor& scale, const Tensor& zero_point);

/// Inputs: x, and a scale and a u8 zero point that broadcast to it. Rounds ties to even, and
/// saturates. NaN becomes 0.
struct QuantizeOp final : Op {
  std::string_view kind() const override { return "quantize"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
};

/// Inputs: u8, i8 or i32 values, and a scale and a zero point of their type that broadcast to them.
struct DequantizeOp final : Op {
  std::string_view kind() const override { return "dequantize"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
};

/// Quantises to the range that the values have, with 0 in it. Results: u8 values, scales and zero
/// points. A NaN or an infinity makes the scale NaN.
struct DynamicQuantizeOp final : Op {
  explicit DynamicQuantizeOp(bool rows) : per_row(rows) {}
  /// A range for each row of the last axis, or else one for the tensor.
  bool per_row;
  std::string_view kind() const override { return "dynamic_quantize"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override { return per_row ? "rows" : ""; }
};

/// i8 to u8 by adding 128, or back. Activations are always u8, so the optimiser cancels the pairs.
struct FlipSignOp final : Op {
  std::string_view kind() const override { return "flip_sign"; }
  ResultTypes infer(Inputs inputs) const override;
};

/// Inputs: a product's weight, and the mean of each input channel if that is known. Results: i8
/// values within 127, a scale for each output channel, and the mean error that rounding leaves in
/// each, which bias correction adds back.
struct QuantizeWeightOp final : Op {
  explicit QuantizeWeightOp(bool bounded) : bounded_pairs(bounded) {}
  /// Widens each scale until `Int8ProductOp::bounded_pairs` holds.
  bool bounded_pairs;
  std::string_view kind() const override { return "quantize_weight"; }
  ResultTypes infer(Inputs inputs) const override;
  std::string attributes() const override { return bounded_pairs ? "bounded pairs" : ""; }
};

/// A convolution, or a linear layer whose weight may have x's leading axes, on exact 32-bit sums of
/// (x - zero point) * (weight - zero point). x is u8, and the weight i8 or u8.
struct Int8ProductOp final : ProductOp {
  enum MoreInput : uint8_t {
    /// One, or one for each output channel. Left out, a scale is 1 and a zero point 0.
    kWeightScale = kResidual + 1,
    kWeightZero,
    /// One or, in a linear layer, one for each row. The zero point is never left out.
    kXScale,
    kXZero,
    kInputs,
  };

  std::optional<Conv2dOptions> convolution;
  /// i32 for the bare sums. f32 for activation(scales * sum + bias + residual), and u8 for that
  /// quantised by `output`.
  DType result = DType::f32;
  Quantization output;
  /// Of a residual that is u8, and not f32.
  Quantization residual;
  /// A promise: the input channels are even in number, and the i8 weights of channels 2i and 2i + 1
  /// add up to at most 128 in magnitude. Their two products with u8 values then sum to 16 bits.
  bool bounded_pairs = false;

  std::string_view kind() const override { return convolution ? "conv2d" : "linear"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& shape) const override;
  std::string attributes() const override;
  int channel_axis() const override { return convolution ? 1 : -1; }
  std::shared_ptr<ProductOp> clone() const override {
    return std::make_shared<Int8ProductOp>(*this);
  }
};

/// The sum of two u8 tensors of one shape, as u8.
struct Int8AddOp final : Op {
  std::array<Quantization, 2> terms;
  Quantization output;
  std::string_view kind() const override { return "add"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& shape) const override;
  std::string attributes() const override;
};

Tensor quantize(const Tensor& x, const Tensor& scale, const Tensor& zero_point);
Tensor quantize(const Tensor& x, const Quantization& quantization);
Tensor dequantize(const Tensor& values, const Tensor& scale, const Tensor& zero_point);
Tensor dequantize(const Tensor& values, const Quantization& quantization);
Tensor flip_sign(const Tensor& values);

}  // namespace tenscope::detail
