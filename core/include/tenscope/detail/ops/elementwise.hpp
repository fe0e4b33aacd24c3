// Ops that compute each element from those at the same place.
#pragma once

#include "tenscope/detail/op.hpp"

namespace tenscope::detail {

/// A function of one element. Those that PyTorch has are as it defines them.
enum class Activation : uint8_t {
  none,
  relu,
  gelu,
  gelu_tanh,
  relu6,
  sigmoid,
  silu,
  hard_sigmoid,
  hard_swish,
  tanh,
  erf,
  sqrt,
};
/// Functions of one float that no product fuses. `round` takes ties to the even number.
enum class Function : uint8_t {
  abs,
  sign,
  floor,
  ceil,
  round,
  exp,
  expm1,
  log,
  log1p,
  softplus,
  mish,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  asinh,
  acosh,
  atanh,
};
/// Integers wrap, and divide towards zero; a division by zero gives 0, and so does its remainder.
enum class Arithmetic : uint8_t {
  add,
  subtract,
  multiply,
  divide,
  maximum,
  minimum,
  power,
  /// With the sign of the first operand.
  remainder,
  /// The first operand, times the second where it is negative.
  leaky_relu,
  /// For floats: the first operand, or where it is negative its `expm1` times the second.
  elu,
  // For integers. A shift by a negative count, or by the type's width or more, shifts all out.
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,
};
enum class Relation : uint8_t { equal, less, less_or_equal };

/// Element-wise operations in one use of the activation.
int64_t activation_flops(Activation activation);

struct ActivationOp final : Op {
  explicit ActivationOp(Activation value) : activation(value) {}
  Activation activation;

  std::string_view kind() const override;
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  bool fusable() const override { return true; }
};

/// Floats between two numbers, in one pass. A NaN stays.
struct ClampOp final : Op {
  ClampOp(float least, float most) : low(least), high(most) {}
  float low;
  float high;

  std::string_view kind() const override { return "clamp"; }
  ResultTypes infer(Inputs inputs) const override { return type_of(inputs[0]); }
  Cost cost(Inputs /*inputs*/, const Shape& output) const override {
    return {0, 2 * output.elements()};
  }
  std::string attributes() const override;
};

struct FunctionOp final : Op {
  explicit FunctionOp(Function value) : function(value) {}
  Function function;

  std::string_view kind() const override;
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
};

/// The two inputs broadcast.
struct ArithmeticOp final : Op {
  explicit ArithmeticOp(Arithmetic value) : arithmetic(value) {}
  Arithmetic arithmetic;

  std::string_view kind() const override;
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  bool fusable() const override { return arithmetic == Arithmetic::add; }
};

/// Two inputs of one type, which broadcast. The result is boolean, and false beside a NaN.
struct CompareOp final : Op {
  explicit CompareOp(Relation value) : relation(value) {}
  Relation relation;

  std::string_view kind() const override;
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
};

/// Inputs: a boolean condition, the value where it holds and the value elsewhere. All broadcast.
struct WhereOp final : Op {
  std::string_view kind() const override { return "where"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
};

/// Inputs: x, cos and sin, which broadcast to x. With the halves of x's last axis called a and b,
/// it gives x cos + (-b, a) sin.
struct RotaryOp final : Op {
  std::string_view kind() const override { return "rotary"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
};

/// Noise that follows from its one input, an i64 seed.
struct RandomOp final : Op {
  RandomOp(const Shape& sizes, int64_t number, bool gaussian)
      : shape(sizes), stream(number), normal(gaussian) {}
  Shape shape;
  /// Ops that differ in this give other noise for one seed.
  int64_t stream;
  /// Standard normal, or else uniform in [0, 1).
  bool normal;

  std::string_view kind() const override { return "random"; }
  ResultTypes infer(Inputs /*inputs*/) const override { return {DType::f32, shape}; }
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

/// Whether a number in a model is `exact`, as far as people and exporters round it.
bool is_about(double value, double exact);

// For code that has the function as a value. tenscope/ops.hpp has a name for each.
Tensor activate(Activation activation, const Tensor& x, Where where = {});
Tensor evaluate(Function function, const Tensor& x, Where where = {});
Tensor binary_op(Arithmetic arithmetic, const Tensor& a, const Tensor& b, Where where = {});
Tensor compare_op(Relation relation, const Tensor& a, const Tensor& b, Where where = {});

}  // namespace tenscope::detail
