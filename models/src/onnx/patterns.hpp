// Functions that exporters spell out. They are matched in the runtime's ops, where shapes are known
// and the differences between opsets are gone.
#pragma once

#include "onnx/rewriting.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {

/// Each gives the single op that computes the same as `node`, or nothing.
Tensor as_activation(const Rewriting& graph, const Call& node);
Tensor as_layer_norm(const Rewriting& graph, const Call& node);
Tensor as_attention(const Rewriting& graph, const Call& node);

using Arithmetical = Rewriting::Made<ArithmeticOp>;

inline bool is(const Arithmetical& made, Arithmetic arithmetic) {
  return made && made.op->arithmetic == arithmetic;
}

/// The op that gives `value`, if it is that arithmetic.
inline Arithmetical made_by(const Rewriting& graph, const Tensor& value, Arithmetic arithmetic) {
  const Arithmetical made = graph.made_by<ArithmeticOp>(value);
  return is(made, arithmetic) ? made : Arithmetical{};
}

inline bool is_same(const Tensor& a, const Tensor& b) {
  return symbol_id(a) >= 0 && symbol_id(a) == symbol_id(b);
}

/// The operands of an op that has a number as one of them.
struct WithNumber {
  Tensor operand;
  float number;
};

inline std::optional<WithNumber> with_number(const Arithmetical& made) {
  for (size_t i = 0; made && i < 2; ++i) {
    if (const auto number = scalar_of(made.inputs[i])) return {{made.inputs[1 - i], *number}};
  }
  return std::nullopt;
}

/// The same for a multiplication by a number, or a division by its inverse.
inline std::optional<WithNumber> as_scaling(const Arithmetical& made) {
  if (is(made, Arithmetic::multiply)) return with_number(made);
  if (!is(made, Arithmetic::divide)) return std::nullopt;
  const std::optional<float> divisor = scalar_of(made.inputs[1]);
  if (!divisor) return std::nullopt;
  return {{made.inputs[0], 1 / *divisor}};
}

}  // namespace tenscope::detail::onnx
