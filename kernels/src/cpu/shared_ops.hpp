// The kernels that both sets share, each written over the set's row kernels.
#pragma once

#include "cpu/row_kernels.hpp"
#include "tenscope/detail/backend.hpp"
#include "tenscope/detail/indexing_ops.hpp"

namespace tenscope::detail::cpu {

Kernel make_kernel(const CopyOp& op, Operands& operands);
Kernel make_kernel(const ConcatOp& op, Operands& operands);
Kernel make_kernel(const PadOp& op, Operands& operands);
Kernel make_kernel(const GatherOp& op, Operands& operands);
Kernel make_kernel(const CompareOp& op, Operands& operands);
Kernel make_kernel(const SelectOp& op, Operands& operands);
Kernel make_kernel(const CumulativeSumOp& op, Operands& operands);
Kernel make_kernel(const ActivationOp& op, Operands& operands, const RowKernels& rows);
Kernel make_kernel(const ArithmeticOp& op, Operands& operands, const RowKernels& rows);
Kernel make_kernel(const BatchNormOp& op, Operands& operands, const RowKernels& rows);
Kernel make_kernel(const LayerNormOp& op, Operands& operands, const RowKernels& rows);
Kernel make_kernel(const SoftmaxOp& op, Operands& operands, const RowKernels& rows);
Kernel make_kernel(const Pool2dOp& op, Operands& operands, const RowKernels& rows);
Kernel make_kernel(const ReduceOp& op, Operands& operands, const RowKernels& rows);

/// Images with a border of zeros, channels-last.
OpPtr make_pad_op(Size2d padding);

}  // namespace tenscope::detail::cpu
