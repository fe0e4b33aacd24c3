// Operators that compute each element from those at the same place.
#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

template <Activation kActivation>
Results activation(const NodeCall& call) {
  return activate(kActivation, call[0]);
}

template <Arithmetic kArithmetic>
Results binary(const NodeCall& call) {
  return binary_op(kArithmetic, call[0], call[1]);
}

template <Arithmetic kArithmetic>
Results variadic(const NodeCall& call) {
  Tensor result = call[0];
  for (size_t i = 1; i < call.input_count(); ++i) {
    result = with_short_expression(binary_op(kArithmetic, result, call[i]));
  }
  return result;
}

template <Relation kRelation, size_t kLeft = 0>
Results relation(const NodeCall& call) {
  return compare_op(kRelation, call[kLeft], call[1 - kLeft]);
}

Tensor is_negative(const Tensor& x) { return lt(x, scalar_like(x, 0)); }

Tensor negated(const Tensor& x) { return x * scalar_like(x, -1); }

Tensor magnitude(const Tensor& x) { return maximum(x, negated(x)); }

Tensor rounded_down(const Tensor& x) {
  const Tensor truncated = x.to(DType::i32).to(DType::f32);
  const Tensor floor = truncated - lt(x, truncated).to(DType::f32);
  // Larger floats are whole already, and may not fit the integer.
  return where(lt(magnitude(x), scalar_like(x, 0x1p23F)), floor, x);
}

Results round_to_even(const NodeCall& call) {
  const Tensor floor = rounded_down(call[0]);
  const Tensor rest = call[0] - floor;
  const Tensor is_odd = lt(rounded_down(floor * 0.5F) * 2.0F, floor);
  const Tensor half = scalar_like(rest, 0.5F);
  return floor + where(is_odd, le(half, rest), lt(half, rest)).to(DType::f32);
}

Results rectify(const NodeCall& call) {
  const Tensor& x = call[0];
  if (x.dtype() == DType::f32) return relu(x);
  return maximum(x, scalar_like(x, 0));
}

Results leaky_relu(const NodeCall& call) {
  return where(is_negative(call[0]), call[0] * call.real("alpha", 0.01F), call[0]);
}

Results gaussian_unit(const NodeCall& call) {
  const bool exact = call.choice("approximate", {"none", "tanh"}) == "none";
  return activate(exact ? Activation::gelu : Activation::gelu_tanh, call[0]);
}

Results swish(const NodeCall& call) {
  const float alpha = call.real("alpha", 1);
  if (alpha == 1) return silu(call[0]);
  return call[0] * sigmoid(call[0] * alpha);
}

Results hard_sigmoid(const NodeCall& call) {
  const float alpha = call.real("alpha", 0.2F);
  const float beta = call.real("beta", 0.5F);
  const Tensor& x = call[0];
  if (is_about(alpha, 1.0 / 6) && beta == 0.5F) return activate(Activation::hard_sigmoid, x);
  return minimum(relu(x * alpha + beta), scalar_like(x, 1));
}

Results clip(const NodeCall& call) {
  const auto bound = [&](size_t index) {
    return call.has(index) ? call[index].reshape({}) : Tensor();
  };
  return clamp(call[0], bound(1), bound(2));
}

Results power(const NodeCall& call) { return pow(call[0], call[1].to(DType::f32)); }

Results modulo(const NodeCall& call) {
  const Tensor& divisor = call[1];
  const Tensor remainder = call[0] - call[0] / divisor * divisor;
  if (call.flag("fmod")) return remainder;
  // The result has the divisor's sign.
  const Tensor opposed =
      where(is_negative(divisor), lt(scalar_like(divisor, 0), remainder), is_negative(remainder));
  return where(opposed, remainder + divisor, remainder);
}

// Unlike `Tensor::to`, it wraps an integer that the type cannot hold.
Tensor cast_to(DType dtype, const Tensor& x) {
  return x.dtype() == dtype ? x : with_layout(x, row_major(x.rank()), dtype, Where::current());
}

Results cast(const NodeCall& call) {
  const std::optional<DType> dtype = supported_type(call.integer("to"));
  if (!dtype) refuse("the type {} is not supported", type_name(call.integer("to")));
  return cast_to(*dtype, call[0]);
}

Results dropout(const NodeCall& call) {
  if (call.has(2) && call.known_integer(2) != 0 && !(call.has(1) && call.known_real(1) == 0)) {
    refuse("training mode is not supported; export the model after calling eval()");
  }
  const Tensor kept = filled_constant({}, 1).to(DType::boolean);
  return std::vector{call[0], kept.expand(call[0].shape())};
}

Results absolute(const NodeCall& call) { return magnitude(call[0]); }
Results negative(const NodeCall& call) { return negated(call[0]); }
Results reciprocal(const NodeCall& call) { return 1.0F / call[0]; }
Results floor(const NodeCall& call) { return rounded_down(call[0]); }
Results ceiling(const NodeCall& call) { return negated(rounded_down(negated(call[0]))); }
Results nan_test(const NodeCall& call) { return is_nan(call[0]); }
Results inverse(const NodeCall& call) { return logical_not(call[0]); }
Results choose(const NodeCall& call) { return where(call[0], call[1], call[2]); }
Results cast_like(const NodeCall& call) { return cast_to(call[1].dtype(), call[0]); }
Results identity(const NodeCall& call) { return call[0]; }

Results exclusive_or(const NodeCall& call) { return logical_not(eq(call[0], call[1])); }

using enum Operator::Takes;
constexpr size_t kMany = Operator::kMany;
// The last two bear only on types that are not supported.
constexpr std::string_view kCastAttributes = "to saturate round_mode";

constexpr Operator kElementwiseOperators[] = {
    {"Abs", absolute, 6, numbers},
    {"Add", binary<Arithmetic::add>, 7, numbers, 2},
    {"And", binary<Arithmetic::minimum>, 7, booleans, 2},
    {"Cast", cast, 6, anything, 1, kCastAttributes},
    {"CastLike", cast_like, 11, anything, 2, "saturate round_mode"},
    {"Ceil", ceiling, 6, floats},
    {"Clip", clip, 11, numbers, 3},
    {"Div", binary<Arithmetic::divide>, 7, numbers, 2},
    {"Dropout", dropout, 10, floats, 3, "ratio seed", 2},
    {"Equal", relation<Relation::equal>, 7, anything, 2},
    {"Erf", activation<Activation::erf>, 9, floats},
    {"Floor", floor, 6, floats},
    {"Gelu", gaussian_unit, 11, floats, 1, "approximate"},
    {"Greater", relation<Relation::less, 1>, 7, numbers, 2},
    {"GreaterOrEqual", relation<Relation::less_or_equal, 1>, 11, numbers, 2},
    {"HardSigmoid", hard_sigmoid, 6, floats, 1, "alpha beta"},
    {"HardSwish", activation<Activation::hard_swish>, 11, floats},
    {"Identity", identity, 1, anything},
    {"IsNaN", nan_test, 9, floats},
    {"LeakyRelu", leaky_relu, 6, floats, 1, "alpha"},
    {"Less", relation<Relation::less>, 7, numbers, 2},
    {"LessOrEqual", relation<Relation::less_or_equal>, 11, numbers, 2},
    {"Max", variadic<Arithmetic::maximum>, 6, numbers, kMany},
    {"Min", variadic<Arithmetic::minimum>, 6, numbers, kMany},
    {"Mod", modulo, 10, integers, 2, "fmod"},
    {"Mul", binary<Arithmetic::multiply>, 7, numbers, 2},
    {"Neg", negative, 6, numbers},
    {"Not", inverse, 1, booleans},
    {"Or", binary<Arithmetic::maximum>, 7, booleans, 2},
    {"Pow", power, 7, floats, 2},
    {"Reciprocal", reciprocal, 6, floats},
    {"Relu", rectify, 6, numbers},
    {"Round", round_to_even, 11, floats},
    {"Sigmoid", activation<Activation::sigmoid>, 6, floats},
    {"Sqrt", activation<Activation::sqrt>, 6, floats},
    {"Sub", binary<Arithmetic::subtract>, 7, numbers, 2},
    {"Sum", variadic<Arithmetic::add>, 6, floats, kMany},
    {"Swish", swish, 11, floats, 1, "alpha"},
    {"Tanh", activation<Activation::tanh>, 6, floats},
    {"Where", choose, 9, booleans, 3},
    {"Xor", exclusive_or, 7, booleans, 2},
};

}  // namespace

std::span<const Operator> elementwise_operators() { return kElementwiseOperators; }

}  // namespace tenscope::detail::onnx
