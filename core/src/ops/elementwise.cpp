// Activations, and broadcasting arithmetic, comparisons and where.
#include <cmath>
#include <utility>

#include "ops/checks.hpp"
#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/ops/elementwise.hpp"

namespace tenscope {
namespace detail {
namespace {

struct ActivationFacts {
  std::string_view kind;
  int64_t flops;
};

ActivationFacts facts_of(Activation activation) {
  switch (activation) {
    case Activation::none:
      return {"identity", 0};
    case Activation::relu:
      return {"relu", 1};
    case Activation::gelu:
      return {"gelu", 5};  // x (1 + erf(x / sqrt 2)) / 2
    case Activation::gelu_tanh:
      return {"gelu_tanh", 9};  // x (1 + tanh(a (x + b x x x))) / 2
    case Activation::relu6:
      return {"relu6", 2};  // min(max(x, 0), 6)
    case Activation::sigmoid:
      return {"sigmoid", 4};  // 1 / (1 + exp(-x))
    case Activation::silu:
      return {"silu", 4};  // x / (1 + exp(-x))
    case Activation::hard_sigmoid:
      return {"hard_sigmoid", 4};  // relu6(x + 3) / 6
    case Activation::hard_swish:
      return {"hard_swish", 5};  // x relu6(x + 3) / 6
    case Activation::tanh:
      return {"tanh", 1};
    case Activation::erf:
      return {"erf", 1};
    case Activation::sqrt:
      return {"sqrt", 1};
  }
  return {};
}

// Whether an integer type holds the number, and a float is sure to have kept it exactly.
bool holds_exactly(DType dtype, float number) {
  return visit_dtype(dtype, [=]<class T>(ElementType<T>) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      return std::abs(number) <= 0x1p24F && number == std::trunc(number) &&
             std::in_range<T>(static_cast<int64_t>(number));
    }
    return false;
  });
}

// The operand as it is used beside `other`.
Tensor beside(const Tensor& other, const Operand& operand) {
  const bool converts = operand.number && holds_exactly(other.dtype(), *operand.number);
  return converts ? operand.tensor.to(other.dtype(), operand.where) : operand.tensor;
}

Tensor on_operands(Arithmetic arithmetic, const Operand& a, const Operand& b) {
  return binary_op(arithmetic, beside(b.tensor, a), beside(a.tensor, b), a.where);
}

Tensor on_operands(Relation relation, const Operand& a, const Operand& b) {
  return compare_op(relation, beside(b.tensor, a), beside(a.tensor, b), a.where);
}

}  // namespace

int64_t activation_flops(Activation activation) { return facts_of(activation).flops; }

std::string_view ActivationOp::kind() const { return facts_of(activation).kind; }

ResultTypes ActivationOp::infer(Inputs inputs) const {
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

ResultTypes ArithmeticOp::infer(Inputs inputs) const {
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

std::string_view CompareOp::kind() const {
  constexpr std::array kKinds = {"equal", "less", "less_or_equal"};
  return kKinds.at(static_cast<size_t>(relation));
}

ResultTypes CompareOp::infer(Inputs inputs) const {
  return {DType::boolean, broadcast_pair(kind(), inputs[0], inputs[1]).shape};
}

Cost CompareOp::cost(Inputs /*inputs*/, const Shape& output) const {
  return {0, output.elements()};
}

ResultTypes WhereOp::infer(Inputs inputs) const {
  require_defined(kind(), "the condition", inputs[0]);
  if (inputs[0].dtype() != DType::boolean) {
    reject(kind(), "the condition holds {}, but must hold bool", to_string(inputs[0].dtype()));
  }
  const TensorType values = broadcast_pair(kind(), inputs[1], inputs[2]);
  return {values.dtype, broadcast_shape(kind(), inputs[0].shape(), values.shape)};
}

Cost WhereOp::cost(Inputs /*inputs*/, const Shape& output) const { return {0, output.elements()}; }

bool is_about(double value, double exact) {
  return std::abs(value - exact) <= 1e-5 * std::abs(exact);
}

Tensor activate(Activation activation, const Tensor& x, Where where) {
  return apply(std::make_shared<ActivationOp>(activation), {x}, where);
}

Tensor binary_op(Arithmetic arithmetic, const Tensor& a, const Tensor& b, Where where) {
  return apply(std::make_shared<ArithmeticOp>(arithmetic), {a, b}, where);
}

Tensor compare_op(Relation relation, const Tensor& a, const Tensor& b, Where where) {
  return apply(std::make_shared<CompareOp>(relation), {a, b}, where);
}

}  // namespace detail

using namespace detail;

Tensor relu(const Tensor& x, Where where) { return activate(Activation::relu, x, where); }

Tensor gelu(const Tensor& x, Where where) { return activate(Activation::gelu, x, where); }

Tensor gelu_tanh(const Tensor& x, Where where) { return activate(Activation::gelu_tanh, x, where); }

Tensor relu6(const Tensor& x, Where where) { return activate(Activation::relu6, x, where); }

Tensor sigmoid(const Tensor& x, Where where) { return activate(Activation::sigmoid, x, where); }

Tensor silu(const Tensor& x, Where where) { return activate(Activation::silu, x, where); }

Tensor hard_sigmoid(const Tensor& x, Where where) {
  return activate(Activation::hard_sigmoid, x, where);
}

Tensor hard_swish(const Tensor& x, Where where) {
  return activate(Activation::hard_swish, x, where);
}

Tensor tanh(const Tensor& x, Where where) { return activate(Activation::tanh, x, where); }

Tensor erf(const Tensor& x, Where where) { return activate(Activation::erf, x, where); }

Tensor sqrt(const Tensor& x, Where where) { return activate(Activation::sqrt, x, where); }

Operand::Operand(float value, Where line)
    : tensor(filled_constant({}, value)), where(line), number(value) {}

Tensor operator+(const Operand& a, const Operand& b) { return on_operands(Arithmetic::add, a, b); }

Tensor operator-(const Operand& a, const Operand& b) {
  return on_operands(Arithmetic::subtract, a, b);
}

Tensor operator*(const Operand& a, const Operand& b) {
  return on_operands(Arithmetic::multiply, a, b);
}

Tensor operator/(const Operand& a, const Operand& b) {
  return on_operands(Arithmetic::divide, a, b);
}

Tensor maximum(const Operand& a, const Operand& b) {
  return on_operands(Arithmetic::maximum, a, b);
}

Tensor minimum(const Operand& a, const Operand& b) {
  return on_operands(Arithmetic::minimum, a, b);
}

Tensor eq(const Operand& a, const Operand& b) { return on_operands(Relation::equal, a, b); }

Tensor lt(const Operand& a, const Operand& b) { return on_operands(Relation::less, a, b); }

Tensor le(const Operand& a, const Operand& b) { return on_operands(Relation::less_or_equal, a, b); }

Tensor gt(const Operand& a, const Operand& b) { return on_operands(Relation::less, b, a); }

Tensor ge(const Operand& a, const Operand& b) { return on_operands(Relation::less_or_equal, b, a); }

Tensor ne(const Operand& a, const Operand& b) {
  const Tensor no = filled_constant({}, 0).to(DType::boolean, a.where);
  return compare_op(Relation::equal, eq(a, b), no, a.where);
}

// Squares and cubes become multiplications, which are faster, and which the optimiser knows.
Tensor pow(const Tensor& base, const Operand& exponent) {
  const Operand x(base, exponent.where);
  if (is_floating(base.dtype()) && exponent.tensor.rank() <= base.rank()) {
    const std::optional<float> value = scalar_of(exponent.tensor);
    if (value == 2.0F) return x * x;
    if (value == 3.0F) return Operand(x * x, x.where) * x;
  }
  return on_operands(Arithmetic::power, x, exponent);
}

// Where it can, it becomes an activation, which fuses into a product.
Tensor clamp(const Tensor& x, const Operand& low, const Operand& high) {
  const auto is = [&](const Operand& bound, float value) {
    if (!is_floating(x.dtype()) || bound.tensor.rank() > x.rank()) return false;
    return scalar_of(bound.tensor) == value;
  };
  require_defined("clamp", "x", x);
  const bool from_zero = is(low, 0);
  if (from_zero && is(high, 6)) return relu6(x, low.where);
  Operand raised(x, low.where);
  if (low.tensor.defined()) raised.tensor = from_zero ? relu(x, low.where) : maximum(raised, low);
  return high.tensor.defined() ? minimum(raised, high) : raised.tensor;
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  return apply(std::make_shared<WhereOp>(), {condition, beside(b.tensor, a), beside(a.tensor, b)},
               a.where);
}

}  // namespace tenscope
