// The standard's operators on 8-bit values, and ONNX Runtime's. Most are spelled out as their float
// op between a dequantisation and a quantisation, which the optimiser then fuses.
#include "onnx/eight_bit.hpp"
#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

// A scale or a zero point, so that it broadcasts to x.
using Spread = std::function<Tensor(const Tensor&)>;

Tensor one_value(const Tensor& parameter) {
  if (parameter.elements() != 1) {
    refuse("a scale or zero point is {}, but must be one number", to_string(parameter.shape()));
  }
  return parameter.reshape({});
}

Spread along(int axis, const Tensor& x) {
  return [=](const Tensor& parameter) {
    if (parameter.elements() == 1) return parameter.reshape({});
    if (parameter.rank() != 1) return parameter;
    return along_axis(parameter, distinct_axes({axis}, x.rank())[0], x.rank());
  };
}

// As QuantizeLinear and DequantizeLinear take them: for the tensor, an axis, or blocks of an axis.
Spread as_attributes_say(const NodeCall& call) {
  return [&call](const Tensor& parameter) {
    const int64_t block = checked_size("block_size", call.integer("block_size", 0), 0);
    if (parameter.elements() == 1) return parameter.reshape({});
    const int axis = call.axis(1);
    if (block == 0) return along_axis(parameter, axis, call[0].rank());
    const auto block_of = [block](int64_t i) { return i / block; };
    return gather(parameter, integer_table({call[0].size(axis)}, block_of), axis);
  };
}

// Input `first`, by the scale and the zero point that follow it.
Tensor dequantized_input(const NodeCall& call, size_t first, const Spread& spread = one_value) {
  return from_eight_bit(call[first], spread(call.typed(first + 1, DType::f32)),
                        spread(zero_point_of(call, first + 2, call[first].dtype())));
}

// `y` by the scale at `first` and the zero point after it. Without one, the result has `dtype`.
Tensor quantized_result(const NodeCall& call, const Tensor& y, size_t first, DType dtype,
                        const Spread& spread = one_value) {
  const Tensor zero =
      zero_point_of(call, first + 1, call.has(first + 1) ? call[first + 1].dtype() : dtype);
  const Tensor values =
      quantize(y, spread(call.typed(first, DType::f32)), spread(as_unsigned(zero)));
  return zero.dtype() == DType::i8 ? flip_sign(values) : values;
}

DType output_type(const NodeCall& call, DType usual) {
  const int64_t wanted = call.integer("output_dtype", 0);
  const std::optional<DType> dtype = wanted == 0 ? usual : supported_type(wanted);
  if (!dtype || is_floating(*dtype) != is_floating(usual)) {
    refuse("the type {} is not supported", type_name(wanted));
  }
  return *dtype;
}

Results quantize_linear(const NodeCall& call) {
  return quantized_result(call, call[0].to(DType::f32), 1, output_type(call, DType::u8),
                          as_attributes_say(call));
}

Results dequantize_linear(const NodeCall& call) {
  output_type(call, DType::f32);
  return dequantized_input(call, 0, as_attributes_say(call));
}

std::vector<Tensor> to_own_range(const Tensor& x) {
  return apply_all(std::make_shared<DynamicQuantizeOp>(false), {x}, {});
}

Results dynamic_quantize_linear(const NodeCall& call) { return to_own_range(call[0]); }

// The exact sums of a matrix product with NumPy's rules.
Tensor integer_product(Tensor a, Tensor b, const Tensor& a_zero, const Tensor& b_zero) {
  require_eight_bit(b);
  if (std::min(a.rank(), b.rank()) == 0) refuse("an operand is one number, and no matrix");
  const bool one_row = a.rank() == 1;
  const bool one_column = b.rank() == 1;
  if (one_row) a = a.reshape({1, a.size(0)});
  b = one_column ? b.reshape({1, b.size(0)}) : b.transpose(-1, -2);
  if (b.rank() > 2) {
    const auto batches = [](const Tensor& x) { return sub_shape(x.shape(), 0, x.rank() - 2); };
    const Shape both = broadcast_shape("matmul", batches(a), batches(b));
    for (Tensor* x : {&a, &b}) {
      Shape shape = both;
      shape.push_back(x->size(-2));
      shape.push_back(x->size(-1));
      *x = x->expand(shape);
    }
  }
  Tensor row_zeros = as_unsigned(a_zero);
  if (row_zeros.elements() > 1) {
    const Shape rows = sub_shape(a.shape(), 0, a.rank() - 1);
    row_zeros = (row_zeros.rank() > 1 ? row_zeros.select(-1, 0) : row_zeros).expand(rows);
  }
  Tensor sums = integer_sums(as_unsigned(a), b, row_zeros, b_zero);
  if (one_row) sums = sums.select(-2, 0);
  return one_column ? sums.select(-1, 0) : sums;
}

Results matmul_integer(const NodeCall& call) {
  return integer_product(call[0], call[1], zero_point_of(call, 2, call[0].dtype()),
                         zero_point_of(call, 3, call[1].dtype()));
}

// Inputs: a, b, their scales, their zero points, and a bias.
Results matmul_integer_to_float(const NodeCall& call) {
  const Tensor sums = integer_product(call[0], call[1], zero_point_of(call, 4, call[0].dtype()),
                                      zero_point_of(call, 5, call[1].dtype()));
  const Tensor y = sums.to(DType::f32) * (call.typed(2, DType::f32) * call.typed(3, DType::f32));
  return call.has(6) ? y + call.typed(6, DType::f32) : y;
}

// Inputs: a in float, b, its scale and zero point, and a bias.
Results dynamic_quantize_matmul(const NodeCall& call) {
  const std::vector<Tensor> a = to_own_range(call[0]);
  const auto given = [&](size_t index) { return call.has(index) ? call[index] : Tensor(); };
  return matmul_integer_to_float(
      {call.node(), call.opset(), {a[0], call[1], a[1], call[2], a[2], given(3), given(4)}});
}

// An i32 bias is in steps of the product of the two scales.
Tensor bias_in_float(const NodeCall& call, size_t index) {
  if (!call.has(index)) return {};
  const Tensor& bias = call.typed(index, DType::i32);
  return bias.to(DType::f32) * (one_value(call[1]) * call[4].flatten());
}

Results qlinear_convolution(const NodeCall& call) {
  const Tensor y =
      lower_as("Conv", call,
               {dequantized_input(call, 0), dequantized_input(call, 3, along(0, call[3])),
                bias_in_float(call, 8)});
  return quantized_result(call, y, 6, call[0].dtype());
}

Results qlinear_matmul(const NodeCall& call) {
  const Tensor y = matrix_product(dequantized_input(call, 0, along(-2, call[0])),
                                  dequantized_input(call, 3, along(-1, call[3])));
  return quantized_result(call, y, 6, call[0].dtype());
}

Results quantized_gemm(const NodeCall& call) {
  const Tensor bias = bias_in_float(call, 6);
  const float alpha = call.real("alpha", 1);
  const Tensor y =
      lower_as("Gemm", call,
               {dequantized_input(call, 0),
                dequantized_input(call, 3, along(call.flag("transB") ? 0 : 1, call[3])),
                bias.defined() && alpha != 1 ? bias * alpha : bias});
  return call.has(7) ? quantized_result(call, y, 7, call[0].dtype()) : y;
}

template <Arithmetic kArithmetic>
Results qlinear_binary(const NodeCall& call) {
  const Tensor y = binary_op(kArithmetic, dequantized_input(call, 0), dequantized_input(call, 3));
  return quantized_result(call, y, 6, call[0].dtype());
}

// Of an operator whose name is "QLinear" and a standard one's.
Results qlinear_unary(const NodeCall& call) {
  constexpr std::string_view kPrefix = "com.microsoft.QLinear";
  Tensor x = dequantized_input(call, 0);
  const bool channels_last = call.flag("channels_last");
  if (channels_last) {
    require_count("the shape of x", x.rank(), 4);
    x = x.permute({0, 3, 1, 2});
  }
  const Tensor y = lower_as(std::string_view(call.node().op).substr(kPrefix.size()), call, {x},
                            call.integer("opset", kNewestOpset));
  return quantized_result(call, channels_last ? y.permute({0, 2, 3, 1}) : y, 3, call[0].dtype());
}

// Inputs: the result's scale and zero point, then each part with its own.
Results qlinear_concat(const NodeCall& call) {
  std::vector<Tensor> parts;
  for (size_t i = 2; i < call.input_count(); i += 3) parts.push_back(dequantized_input(call, i));
  return quantized_result(call, lower_as("Concat", call, parts), 0, call[2].dtype());
}

using enum Operator::Takes;
// saturate and precision bear only on types that are not supported.
constexpr std::string_view kQuantizeAttributes = "axis block_size output_dtype precision saturate";

constexpr Operator kQuantizedOperators[] = {
    {"DequantizeLinear", dequantize_linear, 10, integers, 3, "axis block_size output_dtype"},
    {"DynamicQuantizeLinear", dynamic_quantize_linear, 11, floats, 1, {}, 3},
    {"MatMulInteger", matmul_integer, 10, integers, 4},
    {"QLinearConv", qlinear_convolution, 10, integers, 9, kConvAttributes},
    {"QLinearMatMul", qlinear_matmul, 10, integers, 8},
    {"QuantizeLinear", quantize_linear, 10, numbers, 3, kQuantizeAttributes},
    {"com.microsoft.DequantizeLinear", dequantize_linear, 0, integers, 3, "axis"},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul, 0, floats, 5},
    {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float, 0, integers, 7},
    {"com.microsoft.QGemm", quantized_gemm, 0, integers, 9, "alpha transA transB"},
    {"com.microsoft.QLinearAdd", qlinear_binary<Arithmetic::add>, 0, integers, 8},
    {"com.microsoft.QLinearAveragePool", qlinear_unary, 0, integers, 5,
     "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides"},
    {"com.microsoft.QLinearConcat", qlinear_concat, 0, floats, Operator::kMany, "axis"},
    {"com.microsoft.QLinearGlobalAveragePool", qlinear_unary, 0, integers, 5, "channels_last"},
    {"com.microsoft.QLinearLeakyRelu", qlinear_unary, 0, integers, 5, "alpha"},
    {"com.microsoft.QLinearMul", qlinear_binary<Arithmetic::multiply>, 0, integers, 8},
    {"com.microsoft.QLinearSigmoid", qlinear_unary, 0, integers, 5},
    {"com.microsoft.QLinearSoftmax", qlinear_unary, 0, integers, 5, "axis opset"},
    {"com.microsoft.QuantizeLinear", quantize_linear, 0, floats, 3, "axis"},
};

}  // namespace

std::span<const Operator> quantized_operators() { return kQuantizedOperators; }

}  // namespace tenscope::detail::onnx
