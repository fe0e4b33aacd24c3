// Finding the 8-bit values behind a float one.
#pragma once

#include "tenscope/detail/ops/quantized.hpp"
#include "tenscope/detail/rewriter.hpp"

namespace tenscope::detail {

/// Values of the new graph, which dequantise to a value of the old one.
struct EightBit {
  Tensor values;
  /// Each has one element, or is a constant of the values' shape.
  Tensor scale;
  Tensor zero_point;

  std::optional<Quantization> known() const { return known_quantization(scale, zero_point); }
};

/// Whether it is a constant that a dequantisation gives. Nothing may be folded into one, since that
/// would hide its 8-bit values.
bool is_dequantized_weight(const Tensor& weight);

/// Looks for a dequantisation through the ops that give the same result on either side of one:
/// views, padding with zeros and max pooling.
std::optional<EightBit> eight_bit_source(Rewriter& graph, const Tensor& old);

}  // namespace tenscope::detail
