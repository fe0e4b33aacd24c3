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
/// Integers wrap, and divide towards zero; a division by zero gives 0. `power` is for floats.
enum class Arithmetic : uint8_t { add, subtract, multiply, divide, maximum, minimum, power };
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

/// Whether a number in a model is `exact`, as far as people and exporters round it.
bool is_about(double value, double exact);

// For code that has the function as a value. tenscope/ops.hpp has a name for each.
Tensor activate(Activation activation, const Tensor& x, Where where = {});
Tensor binary_op(Arithmetic arithmetic, const Tensor& a, const Tensor& b, Where where = {});
Tensor compare_op(Relation relation, const Tensor& a, const Tensor& b, Where where = {});

}  // namespace tenscope::detail
