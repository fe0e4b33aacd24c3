// What the rules use to match arithmetic.
#pragma once

#include "optimize/rules.hpp"
#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/ops/elementwise.hpp"
#include "tenscope/ops.hpp"

namespace tenscope::detail {

using ArithmeticMatch = Match<ArithmeticOp>;

inline bool is(const ArithmeticMatch& found, Arithmetic arithmetic) {
  return found && found.op->arithmetic == arithmetic;
}

/// The op that gives `value`, if it is that arithmetic.
inline ArithmeticMatch arithmetic_of(const Rewriter& graph, const Tensor& value,
                                     Arithmetic arithmetic) {
  const ArithmeticMatch found = graph.producer<ArithmeticOp>(value);
  return is(found, arithmetic) ? found : ArithmeticMatch{};
}

inline bool is_same(const Tensor& a, const Tensor& b) {
  return symbol_id(a) >= 0 && a.shares_storage_with(b);
}

/// The operands of an op that has a number as one of them.
struct WithNumber {
  Tensor operand;
  float number;
};

inline std::optional<WithNumber> with_number(const ArithmeticMatch& found) {
  for (size_t i = 0; found && i < 2; ++i) {
    if (const auto number = scalar_of(found.inputs[i])) return {{found.inputs[1 - i], *number}};
  }
  return std::nullopt;
}

/// The same for a multiplication by a number, or a division by its inverse.
inline std::optional<WithNumber> as_scaling(const ArithmeticMatch& found) {
  if (is(found, Arithmetic::multiply)) return with_number(found);
  if (!is(found, Arithmetic::divide)) return std::nullopt;
  const std::optional<float> divisor = scalar_of(found.inputs[1]);
  if (!divisor) return std::nullopt;
  return {{found.inputs[0], 1 / *divisor}};
}

}  // namespace tenscope::detail
