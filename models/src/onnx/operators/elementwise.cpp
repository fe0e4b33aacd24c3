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

template <Function kFunction>
Results function(const NodeCall& call) {
  return evaluate(kFunction, call[0]);
}

Results rectify(const NodeCall& call) {
  const Tensor& x = call[0];
  if (x.dtype() == DType::f32) return relu(x);
  return maximum(x, scalar_like(x, 0));
}

Tensor below_zero(Arithmetic how, const Tensor& x, float alpha) {
  return binary_op(how, x, filled_constant({}, alpha));
}

Results leaky_relu(const NodeCall& call) {
  return below_zero(Arithmetic::leaky_relu, call[0], call.real("alpha", 0.01F));
}

Results elu(const NodeCall& call) {
  return below_zero(Arithmetic::elu, call[0], call.real("alpha", 1));
}

Results selu(const NodeCall& call) {
  return below_zero(Arithmetic::elu, call[0], call.real("alpha", 1.67326324F)) *
         call.real("gamma", 1.05070099F);
}

Results celu(const NodeCall& call) {
  const float alpha = call.real("alpha", 1);
  return relu(call[0]) + minimum(evaluate(Function::expm1, call[0] / alpha) * alpha, 0.0F);
}

Results softsign(const NodeCall& call) {
  return call[0] / (evaluate(Function::abs, call[0]) + 1.0F);
}

Results thresholded_relu(const NodeCall& call) {
  return where(gt(call[0], call.real("alpha", 1)), call[0], 0.0F);
}

Results shrink(const NodeCall& call) {
  const Tensor x = call[0].to(DType::f32);
  const float bound = call.real("lambd", 0.5F);
  const float bias = call.real("bias", 0);
  return where(lt(x, -bound), x + bias, where(gt(x, bound), x - bias, 0.0F)).to(call[0].dtype());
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
  const Tensor scaled = x * (6 * alpha);
  return activate(Activation::hard_sigmoid, beta == 0.5F ? scaled : scaled + (6 * beta - 3));
}

Results clip(const NodeCall& call) {
  const auto bound = [&](size_t index, std::string_view name) {
    if (call.node().attribute(name) != nullptr) return scalar_like(call[0], call.real(name, 0));
    return call.has(index) ? call[index].reshape({}) : Tensor();
  };
  const std::array bounds = {bound(1, "min"), bound(2, "max")};
  // One that starts at 0 is an activation, which a product fuses.
  if (call[0].dtype() == DType::f32 && bounds[0].defined() && bounds[1].defined()) {
    const float low = scalar_of(bounds[0]).value_or(0);
    const float high = scalar_of(bounds[1]).value_or(low);
    if (low != 0 && low < high) return apply(std::make_shared<ClampOp>(low, high), {call[0]});
  }
  return clamp(call[0], bounds[0], bounds[1]);
}

Results power(const NodeCall& call) {
  const DType dtype = call[0].dtype();
  if (is_integer(dtype) && is_integer(call[1].dtype())) {
    return binary_op(Arithmetic::power, call[0], call[1].to(dtype));
  }
  const Tensor base = call[0].to(DType::f32);
  const bool is_root = scalar_of(call[1]) == 0.5F && call[1].rank() <= base.rank();
  return (is_root ? sqrt(base) : pow(base, call[1].to(DType::f32))).to(dtype);
}

Results modulo(const NodeCall& call) {
  const Tensor& divisor = call[1];
  const Tensor remainder = binary_op(Arithmetic::remainder, call[0], divisor);
  if (call.flag("fmod")) return remainder;
  // The result has the divisor's sign.
  const Tensor opposed =
      where(is_negative(divisor), lt(scalar_like(divisor, 0), remainder), is_negative(remainder));
  return where(opposed, remainder + divisor, remainder);
}

Results cast(const NodeCall& call) { return cast_to(held_type(call.integer("to")), call[0]); }

Results dropout(const NodeCall& call) {
  if (call.has(2) && call.known_integer(2) != 0 && !(call.has(1) && call.known_real(1) == 0)) {
    refuse("training mode is not supported; export the model after calling eval()");
  }
  const Tensor kept = filled_constant({}, 1).to(call.opset() >= 10 ? DType::boolean : DType::f32);
  return std::vector{call[0], kept.expand(call[0].shape())};
}

Results absolute(const NodeCall& call) {
  const Tensor& x = call[0];
  if (is_floating(x.dtype())) return evaluate(Function::abs, x);
  return binary_op(Arithmetic::leaky_relu, x, scalar_like(x, -1));
}

Results sign(const NodeCall& call) {
  const Tensor& x = call[0];
  if (is_floating(x.dtype())) return evaluate(Function::sign, x);
  return clamp(x, scalar_like(x, -1), scalar_like(x, 1));
}

Results infinity_test(const NodeCall& call) {
  const auto is = [&](std::string_view flag, float value) {
    return eq(call[0], call.flag(flag, true) ? value : NAN);
  };
  return maximum(is("detect_negative", -INFINITY), is("detect_positive", INFINITY));
}

Results average(const NodeCall& call) {
  return variadic<Arithmetic::add>(call).values[0].tensor / static_cast<float>(call.input_count());
}

Results shift(const NodeCall& call) {
  const bool left = call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return binary_op(left ? Arithmetic::shift_left : Arithmetic::shift_right, call[0], call[1]);
}

Results complement(const NodeCall& call) {
  return binary_op(Arithmetic::bit_xor, call[0],
                   cast_to(call[0].dtype(), integer_constant({}, {-1})));
}

Results negative(const NodeCall& call) { return negated(call[0]); }
Results reciprocal(const NodeCall& call) { return 1.0F / call[0]; }
Results nan_test(const NodeCall& call) { return is_nan(call[0]); }
Results inverse(const NodeCall& call) { return logical_not(call[0]); }
Results choose(const NodeCall& call) { return where(call[0], call[1], call[2]); }
Results cast_like(const NodeCall& call) { return cast_to(call[1].dtype(), call[0]); }

Results exclusive_or(const NodeCall& call) { return logical_not(eq(call[0], call[1])); }

using enum Operator::Takes;
constexpr size_t kMany = Operator::kMany;
// The last two bear only on types that are not supported.
constexpr std::string_view kCastAttributes = "to saturate round_mode";

constexpr Operator kElementwiseOperators[] = {
    {"Abs", spelled<absolute>, 6, numbers},
    {"Acos", function<Function::acos>, 7, floats},
    {"Acosh", function<Function::acosh>, 9, floats},
    {"Add", binary<Arithmetic::add>, 7, numbers, 2},
    {"And", spelled<binary<Arithmetic::minimum>>, 7, booleans, 2},
    {"Asin", function<Function::asin>, 7, floats},
    {"Asinh", function<Function::asinh>, 9, floats},
    {"Atan", function<Function::atan>, 7, floats},
    {"Atanh", function<Function::atanh>, 9, floats},
    {"BitShift", shift, 11, integers, 2, "direction"},
    {"BitwiseAnd", binary<Arithmetic::bit_and>, 11, integers, 2},
    {"BitwiseNot", spelled<complement>, 11, integers},
    {"BitwiseOr", binary<Arithmetic::bit_or>, 11, integers, 2},
    {"BitwiseXor", binary<Arithmetic::bit_xor>, 11, integers, 2},
    {"Cast", cast, 6, anything, 1, kCastAttributes},
    {"CastLike", cast_like, 11, anything, 2, "saturate round_mode"},
    {"Ceil", function<Function::ceil>, 6, floats},
    {"Celu", spelled<celu>, 11, floats, 1, "alpha"},
    {"Clip", clip, 6, numbers, 3, "max min"},
    {"Cos", function<Function::cos>, 7, floats},
    {"Cosh", function<Function::cosh>, 9, floats},
    {"Div", binary<Arithmetic::divide>, 7, numbers, 2},
    {"Dropout", dropout, 7, floats, 3, "ratio seed", 2},
    {"Elu", elu, 6, floats, 1, "alpha"},
    {"Equal", relation<Relation::equal>, 7, anything, 2},
    {"Erf", activation<Activation::erf>, 9, floats},
    {"Exp", function<Function::exp>, 6, floats},
    {"Expm1", function<Function::expm1>, 11, floats},
    {"Floor", function<Function::floor>, 6, floats},
    {"Gelu", gaussian_unit, 11, floats, 1, "approximate"},
    {"Greater", relation<Relation::less, 1>, 7, numbers, 2},
    {"GreaterOrEqual", relation<Relation::less_or_equal, 1>, 11, numbers, 2},
    {"HardSigmoid", hard_sigmoid, 6, floats, 1, "alpha beta"},
    {"HardSwish", activation<Activation::hard_swish>, 11, floats},
    {"IsInf", spelled<infinity_test>, 10, floats, 1, "detect_negative detect_positive"},
    {"IsNaN", spelled<nan_test>, 9, floats},
    {"LeakyRelu", leaky_relu, 6, floats, 1, "alpha"},
    {"Less", relation<Relation::less>, 7, numbers, 2},
    {"LessOrEqual", relation<Relation::less_or_equal>, 11, numbers, 2},
    {"Log", function<Function::log>, 6, floats},
    {"Log1p", function<Function::log1p>, 11, floats},
    {"Max", variadic<Arithmetic::maximum>, 6, numbers, kMany},
    {"Mean", spelled<average>, 6, floats, kMany},
    {"Min", variadic<Arithmetic::minimum>, 6, numbers, kMany},
    {"Mish", function<Function::mish>, 11, floats},
    {"Mod", spelled<modulo>, 10, numbers, 2, "fmod"},
    {"Mul", binary<Arithmetic::multiply>, 7, numbers, 2},
    {"Neg", spelled<negative>, 6, numbers},
    {"Not", spelled<inverse>, 1, booleans},
    {"Or", spelled<binary<Arithmetic::maximum>>, 7, booleans, 2},
    {"PRelu", binary<Arithmetic::leaky_relu>, 7, numbers, 2},
    {"Pow", power, 7, numbers, 2},
    {"Reciprocal", spelled<reciprocal>, 6, floats},
    {"Relu", rectify, 6, numbers},
    {"Round", function<Function::round>, 11, floats},
    {"Selu", spelled<selu>, 6, floats, 1, "alpha gamma"},
    {"Shrink", spelled<shrink>, 9, numbers, 1, "bias lambd"},
    {"Sigmoid", activation<Activation::sigmoid>, 6, floats},
    {"Sign", spelled<sign>, 9, numbers},
    {"Sin", function<Function::sin>, 7, floats},
    {"Sinh", function<Function::sinh>, 9, floats},
    {"Softplus", function<Function::softplus>, 1, floats},
    {"Softsign", spelled<softsign>, 1, floats},
    {"Sqrt", activation<Activation::sqrt>, 6, floats},
    {"Sub", binary<Arithmetic::subtract>, 7, numbers, 2},
    {"Sum", variadic<Arithmetic::add>, 6, floats, kMany},
    {"Swish", swish, 11, floats, 1, "alpha"},
    {"Tan", function<Function::tan>, 7, floats},
    {"Tanh", activation<Activation::tanh>, 6, floats},
    {"ThresholdedRelu", spelled<thresholded_relu>, 10, floats, 1, "alpha"},
    {"Where", choose, 9, booleans, 3},
    {"Xor", spelled<exclusive_or>, 7, booleans, 2},
};

}  // namespace

std::span<const Operator> elementwise_operators() { return kElementwiseOperators; }

}  // namespace tenscope::detail::onnx
