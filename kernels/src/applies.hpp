// Conditions for `Algorithm::applies` that both back ends use.
#pragma once

#include "tenscope/detail/backend.hpp"
#include "tenscope/detail/ops/matrix.hpp"

namespace tenscope::detail {

template <class Target>
bool on_floats(const ArithmeticOp& /*op*/, const Operands& operands, const Target& /*target*/) {
  return is_floating(operands.output().dtype);
}

template <class Target>
bool on_integers(const ArithmeticOp& /*op*/, const Operands& operands, const Target& /*target*/) {
  return !is_floating(operands.output().dtype);
}

template <class Target>
bool is_float_attention(const AttentionOp& op, const Operands& /*operands*/,
                        const Target& /*target*/) {
  return !op.in_int8;
}

template <class Target>
bool has_one_group(const Conv2dOp& op, const Operands& /*operands*/, const Target& /*target*/) {
  return op.options.groups == 1;
}

template <class Target>
bool has_groups(const Conv2dOp& op, const Operands& /*operands*/, const Target& /*target*/) {
  return op.options.groups > 1;
}

/// Its pixels, as they lie, are the rows of a matrix product.
template <class Target>
bool is_one_product(const Conv2dOp& op, const Operands& operands, const Target& /*target*/) {
  return op.options.groups == 1 && op.is_pointwise(operands.inputs[ProductOp::kWeight].shape());
}

template <class Target>
bool needs_patches(const Conv2dOp& op, const Operands& operands, const Target& /*target*/) {
  return op.options.groups == 1 && !op.is_pointwise(operands.inputs[ProductOp::kWeight].shape());
}

template <class Target>
bool is_depthwise(const Conv2dOp& op, const Operands& operands, const Target& /*target*/) {
  return op.is_depthwise(operands.inputs[ProductOp::kWeight].shape());
}

}  // namespace tenscope::detail
