#include "onnx/eight_bit.hpp"

#include "onnx/errors.hpp"
#include "tenscope/detail/constant.hpp"

namespace tenscope::detail::onnx {

void require_eight_bit(const Tensor& x) {
  if (x.dtype() == DType::u8 || x.dtype() == DType::i8) return;
  refuse("an operand holds {}, but must hold u8 or i8", to_string(x.dtype()));
}

Tensor as_unsigned(const Tensor& x) {
  require_eight_bit(x);
  return x.dtype() == DType::i8 ? flip_sign(x) : x;
}

Tensor zero_point_of(const NodeCall& call, size_t index, DType dtype) {
  if (call.has(index)) return call.typed(index, dtype);
  return literal_constant({dtype, {}}, std::vector<std::byte>(size_in_bytes(dtype)));
}

Tensor from_eight_bit(const Tensor& x, const Tensor& scale, const Tensor& zero_point) {
  if (x.dtype() != DType::i8 || is_constant(x)) return dequantize(x, scale, zero_point);
  return dequantize(flip_sign(x), scale, flip_sign(zero_point));
}

Tensor integer_sums(const Tensor& x, const Tensor& weight, const Tensor& x_zero,
                    const Tensor& weight_zero, std::optional<Conv2dOptions> convolution) {
  const auto op = std::make_shared<Int8ProductOp>();
  op->result = DType::i32;
  op->convolution = convolution;
  std::vector<Tensor> inputs(Int8ProductOp::kInputs);
  inputs[ProductOp::kX] = x;
  inputs[ProductOp::kWeight] = weight;
  inputs[Int8ProductOp::kXZero] = x_zero;
  inputs[Int8ProductOp::kWeightZero] = weight_zero;
  return detail::apply(op, std::move(inputs));
}

}  // namespace tenscope::detail::onnx
