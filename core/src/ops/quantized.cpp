#include "tenscope/detail/ops/quantized.hpp"

#include <cmath>

#include "ops/checks.hpp"
#include "tenscope/detail/constant.hpp"

namespace tenscope::detail {
namespace {

void require_type(std::string_view op, std::string_view name, const Tensor& tensor,
                  std::initializer_list<DType> types) {
  require_defined(op, name, tensor);
  if (std::ranges::count(types, tensor.dtype()) == 0) {
    reject(op, "{} holds {}, but must hold {}", name, to_string(tensor.dtype()),
           to_string(*types.begin()));
  }
}

void require_parameters(std::string_view op, Inputs inputs, DType zero_type) {
  require_type(op, "the scale", inputs[1], {DType::f32});
  require_type(op, "the zero point", inputs[2], {zero_type});
  for (const Tensor& parameter : inputs.subspan(1)) {
    if (broadcast_shape(op, parameter.shape(), inputs[0].shape()) != inputs[0].shape()) {
      reject(op, "a scale or zero point is {}, but x is {}", to_string(parameter.shape()),
             to_string(inputs[0].shape()));
    }
  }
}

void require_one_or(int64_t count, std::string_view op, const Tensor& parameter, DType dtype) {
  if (!parameter.defined()) return;
  require_type(op, "a scale or zero point", parameter, {dtype});
  if (parameter.elements() != 1 && parameter.elements() != count) {
    reject(op, "a scale or zero point is {}, but must have 1 or {} values",
           to_string(parameter.shape()), count);
  }
}

Shape int8_product_shape(const Int8ProductOp& op, Inputs inputs) {
  if (op.convolution) return Conv2dOp(*op.convolution).infer(inputs).front().shape;
  const Shape& weight = inputs[ProductOp::kWeight].shape();
  if (weight.rank() <= 2) return LinearOp().infer(inputs).front().shape;
  Shape shape = inputs[ProductOp::kX].shape();
  Shape expected = shape;
  if (shape.rank() == weight.rank()) expected[-2] = weight[-2];
  require_shape(op.kind(), "weight", inputs[ProductOp::kWeight], expected);
  if (weight[-1] == 0) reject(op.kind(), "weight {} has no input channels", to_string(weight));
  shape[-1] = weight[-2];
  return shape;
}

std::string text_of(const Quantization& quantization) {
  return fmt::format("{} {}", quantization.scale, quantization.zero_point);
}

}  // namespace

Tensor Quantization::scale_constant() const { return filled_constant({}, scale); }

Tensor Quantization::zero_constant() const {
  return literal_constant({DType::u8, {}}, {static_cast<std::byte>(zero_point)});
}

std::optional<Quantization> known_quantization(const Tensor& scale, const Tensor& zero_point) {
  const std::optional<float> step = scalar_of(scale);
  if (!step || !std::isnormal(*step) || *step < 0 || zero_point.dtype() != DType::u8 ||
      zero_point.elements() != 1 || !is_known(zero_point)) {
    return std::nullopt;
  }
  return {{*step, static_cast<int32_t>(zero_point.to_vector()[0])}};
}

ResultTypes QuantizeOp::infer(Inputs inputs) const {
  require_type(kind(), "x", inputs[0], {DType::f32});
  require_parameters(kind(), inputs, DType::u8);
  return {DType::u8, inputs[0].shape()};
}

Cost QuantizeOp::cost(Inputs /*inputs*/, const Shape& output) const {
  return {0, 2 * output.elements()};
}

ResultTypes DequantizeOp::infer(Inputs inputs) const {
  require_type(kind(), "x", inputs[0], {DType::u8, DType::i8, DType::i32});
  require_parameters(kind(), inputs, inputs[0].dtype());
  return {DType::f32, inputs[0].shape()};
}

Cost DequantizeOp::cost(Inputs /*inputs*/, const Shape& output) const {
  return {0, 2 * output.elements()};
}

ResultTypes DynamicQuantizeOp::infer(Inputs inputs) const {
  require_type(kind(), "x", inputs[0], {DType::f32});
  const Shape& shape = inputs[0].shape();
  const Shape ranges = per_row ? sub_shape(shape, 0, shape.rank() - 1) : Shape{};
  return {{DType::u8, shape}, {DType::f32, ranges}, {DType::u8, ranges}};
}

Cost DynamicQuantizeOp::cost(Inputs /*inputs*/, const Shape& output) const {
  return {0, 4 * output.elements()};
}

ResultTypes FlipSignOp::infer(Inputs inputs) const {
  require_type(kind(), "x", inputs[0], {DType::i8, DType::u8});
  return {inputs[0].dtype() == DType::i8 ? DType::u8 : DType::i8, inputs[0].shape()};
}

ResultTypes QuantizeWeightOp::infer(Inputs inputs) const {
  require_type(kind(), "weight", inputs[0], {DType::f32});
  const Shape& shape = inputs[0].shape();
  return {{DType::i8, shape}, {DType::f32, {shape[0]}}, {DType::f32, {shape[0]}}};
}

ResultTypes Int8ProductOp::infer(Inputs inputs) const {
  require_type(kind(), "x", inputs[kX], {DType::u8});
  require_type(kind(), "weight", inputs[kWeight], {DType::i8, DType::u8});
  const Shape shape = int8_product_shape(*this, inputs);
  const int64_t rows = convolution ? 1 : sub_shape(shape, 0, shape.rank() - 1).elements();
  require_one_or(shape[channel_axis()], kind(), inputs[kWeightScale], DType::f32);
  require_one_or(shape[channel_axis()], kind(), inputs[kWeightZero], inputs[kWeight].dtype());
  require_one_or(rows, kind(), inputs[kXScale], DType::f32);
  require_one_or(rows, kind(), inputs[kXZero], DType::u8);
  return {result, shape};
}

Cost Int8ProductOp::cost(Inputs inputs, const Shape& shape) const {
  Cost total = ProductOp::cost(inputs, shape);
  if (!convolution) total.macs = saturating_product(shape.elements(), inputs[kWeight].size(-1));
  return total;
}

std::string Int8ProductOp::attributes() const {
  return fmt::format("int8 {} {} {} {} {} {}",
                     convolution ? Conv2dOp(*convolution).attributes() : "", to_string(result),
                     text_of(output), text_of(residual), static_cast<int>(activation),
                     bounded_pairs);
}

ResultTypes Int8AddOp::infer(Inputs inputs) const {
  for (const Tensor& input : inputs) require_type(kind(), "a term", input, {DType::u8});
  require_shape(kind(), "the second term", inputs[1], inputs[0].shape());
  return {DType::u8, inputs[0].shape()};
}

Cost Int8AddOp::cost(Inputs /*inputs*/, const Shape& shape) const {
  return {0, 4 * shape.elements()};
}

std::string Int8AddOp::attributes() const {
  return fmt::format("int8 {} {} {}", text_of(terms[0]), text_of(terms[1]), text_of(output));
}

Tensor quantize(const Tensor& x, const Tensor& scale, const Tensor& zero_point) {
  return apply(std::make_shared<QuantizeOp>(), {x, scale, zero_point});
}

Tensor quantize(const Tensor& x, const Quantization& quantization) {
  return quantize(x, quantization.scale_constant(), quantization.zero_constant());
}

Tensor dequantize(const Tensor& values, const Tensor& scale, const Tensor& zero_point) {
  return apply(std::make_shared<DequantizeOp>(), {values, scale, zero_point});
}

Tensor dequantize(const Tensor& values, const Quantization& quantization) {
  return dequantize(values, quantization.scale_constant(), quantization.zero_constant());
}

Tensor flip_sign(const Tensor& values) { return apply(std::make_shared<FlipSignOp>(), {values}); }

}  // namespace tenscope::detail
