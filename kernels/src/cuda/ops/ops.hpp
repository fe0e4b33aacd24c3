// Each op as element kernels and matrix products. All of this is host code.
#pragma once

#include "cuda/cuda_queue.hpp"
#include "cuda/ops/multiplier.hpp"
#include "tenscope/detail/builtin_ops.hpp"
#include "tenscope/detail/indexing_ops.hpp"

namespace tenscope::detail::cuda {

/// What an op is lowered for.
struct Target {
  /// Of the result, and of a matrix product's operands.
  DType dtype;
  const GemmPlanner& planner;
};

Kernel make_kernel(const CopyOp& op, Operands& operands);
Kernel make_kernel(const ConcatOp& op, Operands& operands, const Target& target);
Kernel make_kernel(const PadOp& op, Operands& operands, const Target& target);
Kernel make_kernel(const ActivationOp& op, Operands& operands, const Target& target);
Kernel make_kernel(const ArithmeticOp& op, Operands& operands, const Target& target);
Kernel make_kernel(const BatchNormOp& op, Operands& operands, const Target& target);

Kernel make_integer_kernel(const ArithmeticOp& op, Operands& operands, const Target& target);
Kernel make_kernel(const CompareOp& op, Operands& operands, const Target& target);
Kernel make_kernel(const SelectOp& op, Operands& operands, const Target& target);
Kernel make_kernel(const GatherOp& op, Operands& operands, const Target& target);
Kernel make_kernel(const CumulativeSumOp& op, Operands& operands, const Target& target);

Kernel make_kernel(const LayerNormOp& op, Operands& operands, const Target& target);
Kernel make_kernel(const SoftmaxOp& op, Operands& operands, const Target& target);
Kernel make_kernel(const ReduceOp& op, Operands& operands, const Target& target);
Kernel make_kernel(const Pool2dOp& op, Operands& operands, const Target& target);

Kernel make_kernel(const LinearOp& op, Operands& operands, const Target& target);
Kernel make_kernel(const Conv2dOp& op, Operands& operands, const Target& target);
Kernel make_kernel(const MatmulOp& op, Operands& operands, const Target& target);
Kernel make_kernel(const AttentionOp& op, Operands& operands, const Target& target);

}  // namespace tenscope::detail::cuda
