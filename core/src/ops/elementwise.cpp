// Activations and broadcasting arithmetic.
#include "ops/checks.hpp"
#include "tenscope/detail/constant.hpp"

namespace tenscope {
namespace detail {
namespace {

Tensor apply_arithmetic(Arithmetic arithmetic, const Operand& a, const Operand& b) {
  return apply(std::make_shared<ArithmeticOp>(arithmetic), {a.tensor, b.tensor}, a.where);
}

}  // namespace

int64_t activation_flops(Activation activation) {
  // GELU: divide by the root of two, erf, add one, multiply by x, halve.
  constexpr std::array<int64_t, 3> kFlops = {0, 1, 5};
  return kFlops.at(static_cast<size_t>(activation));
}

std::string_view ActivationOp::kind() const {
  constexpr std::array kKinds = {"identity", "relu", "gelu"};
  return kKinds.at(static_cast<size_t>(activation));
}

TensorType ActivationOp::infer(Inputs inputs) const {
  require_defined(kind(), "x", inputs[0]);
  return {inputs[0].dtype(), inputs[0].shape()};
}

Cost ActivationOp::cost(Inputs /*inputs*/, const Shape& output) const {
  return {0, output.elements() * activation_flops(activation)};
}

std::string_view ArithmeticOp::kind() const {
  constexpr std::array kKinds = {"add", "subtract", "multiply", "divide"};
  return kKinds.at(static_cast<size_t>(arithmetic));
}

TensorType ArithmeticOp::infer(Inputs inputs) const {
  require_defined(kind(), "the left operand", inputs[0]);
  require_defined(kind(), "the right operand", inputs[1]);
  return {inputs[0].dtype(), broadcast_shape(kind(), inputs[0].shape(), inputs[1].shape())};
}

Cost ArithmeticOp::cost(Inputs /*inputs*/, const Shape& output) const {
  return {0, output.elements()};
}

}  // namespace detail

using namespace detail;

Tensor relu(const Tensor& x, Where where) {
  return apply(std::make_shared<ActivationOp>(Activation::relu), {x}, where);
}

Tensor gelu(const Tensor& x, Where where) {
  return apply(std::make_shared<ActivationOp>(Activation::gelu), {x}, where);
}

Operand::Operand(float value, Where line) : tensor(filled_constant({}, value)), where(line) {}

Tensor operator+(const Operand& a, const Operand& b) {
  return apply_arithmetic(Arithmetic::add, a, b);
}

Tensor operator-(const Operand& a, const Operand& b) {
  return apply_arithmetic(Arithmetic::subtract, a, b);
}

Tensor operator*(const Operand& a, const Operand& b) {
  return apply_arithmetic(Arithmetic::multiply, a, b);
}

Tensor operator/(const Operand& a, const Operand& b) {
  return apply_arithmetic(Arithmetic::divide, a, b);
}

}  // namespace tenscope
