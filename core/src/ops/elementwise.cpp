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

// The operand as it is used beside `other`.
Tensor beside(const Tensor& other, const Operand& operand) {
  if (!operand.whole || !is_integer(other.dtype())) return operand.tensor;
  const IntegerRange range = range_of(other.dtype());
  if (*operand.whole < range.least || *operand.whole > range.most) {
    throw InvalidInput(fmt::format("the number {} is outside the range of {}", *operand.whole,
                                   to_string(other.dtype())));
  }
  const auto bytes = std::as_bytes(std::span(&*operand.whole, 1));
  return with_layout(literal_constant({DType::i64, {}}, {bytes.begin(), bytes.end()}), row_major(0),
                     other.dtype(), operand.where);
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

std::string_view FunctionOp::kind() const {
  constexpr std::array kKinds = {"abs",   "sign",  "floor", "ceil",     "round", "exp",
                                 "expm1", "log",   "log1p", "softplus", "mish",  "sin",
                                 "cos",   "tan",   "asin",  "acos",     "atan",  "sinh",
                                 "cosh",  "asinh", "acosh", "atanh"};
  return kKinds.at(static_cast<size_t>(function));
}

ResultTypes FunctionOp::infer(Inputs inputs) const {
  require_defined(kind(), "x", inputs[0]);
  return type_of(inputs[0]);
}

Cost FunctionOp::cost(Inputs /*inputs*/, const Shape& output) const {
  // log1p(exp(x)), and x tanh of that
  const int64_t flops = function == Function::softplus ? 2 : function == Function::mish ? 4 : 1;
  return {0, output.elements() * flops};
}

std::string ClampOp::attributes() const { return fmt::format("{} {}", low, high); }

std::string_view ArithmeticOp::kind() const {
  constexpr std::array kKinds = {"add",     "subtract", "multiply",  "divide",     "maximum",
                                 "minimum", "power",    "remainder", "leaky_relu", "elu",
                                 "bit_and", "bit_or",   "bit_xor",   "shift_left", "shift_right"};
  return kKinds.at(static_cast<size_t>(arithmetic));
}

ResultTypes ArithmeticOp::infer(Inputs inputs) const {
  const TensorType type = broadcast_pair(kind(), inputs[0], inputs[1]);
  const bool orders = arithmetic == Arithmetic::maximum || arithmetic == Arithmetic::minimum;
  if ((type.dtype == DType::boolean && !orders) ||
      (is_floating(type.dtype) ? arithmetic >= Arithmetic::bit_and
                               : arithmetic == Arithmetic::elu)) {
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

ResultTypes RotaryOp::infer(Inputs inputs) const {
  const Shape& x = inputs[0].shape();
  if (x.rank() == 0 || x[-1] % 2 != 0) reject(kind(), "x is {}, and has no halves", to_string(x));
  for (const Tensor& table : inputs.subspan(1)) {
    if (broadcast_pair(kind(), inputs[0], table).shape == x) continue;
    reject(kind(), "{} does not broadcast to x, which is {}", to_string(table.shape()),
           to_string(x));
  }
  return type_of(inputs[0]);
}

Cost RotaryOp::cost(Inputs /*inputs*/, const Shape& output) const {
  return {0, 3 * output.elements()};
}

Cost RandomOp::cost(Inputs /*inputs*/, const Shape& output) const { return {0, output.elements()}; }

std::string RandomOp::attributes() const {
  return fmt::format("{} {} {}", to_string(shape), stream, normal);
}

bool is_about(double value, double exact) {
  return std::abs(value - exact) <= 1e-5 * std::abs(exact);
}

Tensor activate(Activation activation, const Tensor& x, Where where) {
  return apply(std::make_shared<ActivationOp>(activation), {x}, where);
}

Tensor evaluate(Function function, const Tensor& x, Where where) {
  return apply(std::make_shared<FunctionOp>(function), {x}, where);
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

Tensor gelu_tanh(TensorRef x, Where where) {
  return activate(Activation::gelu_tanh, x.tensor, where);
}

Tensor relu6(TensorRef x, Where where) { return activate(Activation::relu6, x.tensor, where); }

Tensor sigmoid(TensorRef x, Where where) { return activate(Activation::sigmoid, x.tensor, where); }

Tensor silu(TensorRef x, Where where) { return activate(Activation::silu, x.tensor, where); }

Tensor hard_sigmoid(TensorRef x, Where where) {
  return activate(Activation::hard_sigmoid, x.tensor, where);
}

Tensor hard_swish(TensorRef x, Where where) {
  return activate(Activation::hard_swish, x.tensor, where);
}

Tensor tanh(TensorRef x, Where where) { return activate(Activation::tanh, x.tensor, where); }

Tensor erf(TensorRef x, Where where) { return activate(Activation::erf, x.tensor, where); }

Tensor sqrt(TensorRef x, Where where) { return activate(Activation::sqrt, x.tensor, where); }

Operand::Operand(float value, Where line) : tensor(filled_constant({}, value)), where(line) {
  // A larger one may have been rounded on its way to a float.
  if (std::abs(value) < 0x1p24F && value == std::trunc(value)) whole = static_cast<int64_t>(value);
}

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
Tensor pow(TensorRef base, const Operand& exponent) {
  const Operand x(base.tensor, exponent.where);
  if (is_floating(x.tensor.dtype()) && exponent.tensor.rank() <= x.tensor.rank()) {
    const std::optional<float> value = scalar_of(exponent.tensor);
    if (value == 2.0F) return x * x;
    if (value == 3.0F) return Operand(x * x, x.where) * x;
  }
  if (!is_floating(x.tensor.dtype())) {
    reject("power", "the operands hold {}; convert them first", to_string(x.tensor.dtype()));
  }
  return on_operands(Arithmetic::power, x, exponent);
}

// Where it can, it becomes an activation, which fuses into a product.
Tensor clamp(TensorRef input, const Operand& low, const Operand& high) {
  const Tensor& x = input.tensor;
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

Tensor where(TensorRef condition, const Operand& a, const Operand& b) {
  return apply(std::make_shared<WhereOp>(),
               {condition.tensor, beside(b.tensor, a), beside(a.tensor, b)}, a.where);
}

}  // namespace tenscope
