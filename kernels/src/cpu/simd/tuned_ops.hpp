// The tuned set's matrix kernels.
#pragma once

#include <optional>

#include "cpu/product.hpp"
#include "cpu/simd/simd_kernels.hpp"

namespace tenscope::detail::cpu {

struct Tuned {
  const SimdKernels& simd;
  int threads;
};

Kernel make_gemm(const Tuned& tuned, const Product& product, Operands& operands);
/// Nothing if the convolution is not one that Winograd's method speeds up.
std::optional<Kernel> make_winograd(const Tuned& tuned, const Conv2dOp& op, Operands& operands);
/// Nothing unless each group has one channel in and out, or four.
std::optional<Kernel> make_depthwise(const Tuned& tuned, const Conv2dOp& op, Operands& operands);
/// Joins each depthwise convolution of a large image with the 1x1 ones before and after it.
void fuse_separable(const Tuned& tuned, Graph& graph);
Kernel make_grouped(const Tuned& tuned, const Conv2dOp& op, Operands& operands);
Kernel make_attention(const Tuned& tuned, const AttentionOp& op, Operands& operands);

}  // namespace tenscope::detail::cpu
