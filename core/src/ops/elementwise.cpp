// Activations and broadcasting arithmetic.
#include "ops/checks.hpp"
#include "tenscope/detail/constant.hpp"

namespace tenscope {
namespace detail {
namespace {

struct ActivationFacts {
  std::string_view kind;
  int64_t flops;
};

const ActivationFacts& facts_of(Activation activation) {
  static constexpr auto kFacts = std::to_array<ActivationFacts>({
      {"identity", 0},
      {"relu", 1},
      {"gelu", 5},          // x (1 + erf(x / sqrt 2)) / 2
      {"gelu_tanh", 9},     // x (1 + tanh(a (x + b x x x))) / 2
      {"relu6", 2},         // min(max(x, 0), 6)
      {"sigmoid", 4},       // 1 / (1 + exp(-x))
      {"silu", 4},          // x / (1 + exp(-x))
      {"hard_sigmoid", 4},  // relu6(x + 3) / 6
      {"hard_swish", 5},    // x relu6(x + 3) / 6
      {"tanh", 1},
      {"erf", 1},
      {"sqrt", 1},
  });
  return kFacts.at(static_cast<size_t>(activation));
}

Tensor apply_arithmetic(Arithmetic arithmetic, const Operand& a, const Operand& b) {
  return apply(std::make_shared<ArithmeticOp>(arithmetic), {a.tensor, b.tensor}, a.where);
}

}  // namespace

int64_t activation_flops(Activation activation) { return facts_of(activation).flops; }

std::string_view ActivationOp::kind() const { return facts_of(activation).kind; }

TensorType ActivationOp::infer(Inputs inputs) const {
  require_defined(kind(), "x", inputs[0]);
  return {inputs[0].dtype(), inputs[0].shape()};
}

Cost ActivationOp::cost(Inputs /*inputs*/, const Shape& output) const {
  return {0, output.elements() * activation_flops(activation)};
}

std::string_view ArithmeticOp::kind() const {
  constexpr std::array kKinds = {"add",     "subtract", "multiply", "divide",
                                 "maximum", "minimum",  "power"};
  return kKinds.at(static_cast<size_t>(arithmetic));
}

TensorType ArithmeticOp::infer(Inputs inputs) const {
  const TensorType type = broadcast_pair(kind(), inputs[0], inputs[1]);
  const bool orders = arithmetic == Arithmetic::maximum || arithmetic == Arithmetic::minimum;
  if ((type.dtype == DType::boolean && !orders) ||
      (arithmetic == Arithmetic::power && !is_floating(type.dtype))) {
    reject(kind(), "the operands hold {}; convert them first", to_string(type.dtype));
  }
  return type;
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
