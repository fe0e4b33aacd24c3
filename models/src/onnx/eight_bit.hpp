// A file's 8-bit values, in the forms that the runtime's ops take.
#pragma once

#include "onnx/node_call.hpp"
#include "tenscope/detail/ops/quantized.hpp"

namespace tenscope::detail::onnx {

void require_eight_bit(const Tensor& x);

/// u8 as it is, and i8 plus 128. With its zero point treated alike, it stands for the same values.
Tensor as_unsigned(const Tensor& x);

/// An input that must hold `dtype`, or 0 of that type if it is left out.
Tensor zero_point_of(const NodeCall& call, size_t index, DType dtype);

/// `dequantize`, with activations as u8.
Tensor from_eight_bit(const Tensor& x, const Tensor& scale, const Tensor& zero_point);

/// The i32 sums of an `Int8ProductOp`.
Tensor integer_sums(const Tensor& x, const Tensor& weight, const Tensor& x_zero,
                    const Tensor& weight_zero, std::optional<Conv2dOptions> convolution = {});

}  // namespace tenscope::detail::onnx
