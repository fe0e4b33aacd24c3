// The CPU's algorithms, by the file that adds them.
#pragma once

#include "algorithm_table.hpp"
#include "applies.hpp"
#include "cpu/cpu_queue.hpp"
#include "cpu/int8/int8_kernels.hpp"
#include "cpu/simd/simd_kernels.hpp"

namespace tenscope::detail::cpu {

/// What a kernel is built for.
struct Target {
  /// The kernel set's own.
  const AlgorithmTable<Target>& algorithms;
  const RowKernels& rows;
  const SimdKernels& simd;
  const Int8Kernels& int8;
  int threads;
  /// In int8 no bit of a result depends on the batch or the threads, so no algorithm may.
  bool reproducible;

  Target with(const SimdKernels& other) const {
    return {algorithms, rows, other, int8, threads, reproducible};
  }

  static constexpr std::string_view kDevice = "the CPU";
  static constexpr std::string_view kFloatTypes = "f32";
  static bool computes_in(DType dtype) { return dtype == DType::f32; }
  double flops_per_byte() const { return simd.tuning.flops_per_byte; }
};

using Algorithms = AlgorithmTable<Target>;

// Both kernel sets have these. Those that run on the set's row kernels are named `rows`.
void add_elementwise(Algorithms& table, std::string_view rows);
void add_normalization(Algorithms& table, std::string_view rows);
void add_pooling(Algorithms& table, std::string_view rows);
void add_reduction(Algorithms& table, std::string_view rows);
void add_group_norm(Algorithms& table);
void add_fold(Algorithms& table);
void add_sampling(Algorithms& table);
void add_recurrent(Algorithms& table);
void add_packing(Algorithms& table);
void add_indexing(Algorithms& table);
void add_movement(Algorithms& table);
void add_conv_transpose(Algorithms& table);
void add_int8_conversions(Algorithms& table);
void add_int8_gemm(Algorithms& table);
void add_int8_winograd(Algorithms& table);
void add_int8_attention(Algorithms& table);
void add_int8_packing(Algorithms& table);
void add_weight_rounding(Algorithms& table);

// The `tuned` set's.
void add_stem(Algorithms& table);
void add_gemm(Algorithms& table);
void add_balancing(Algorithms& table);
void add_winograd(Algorithms& table);
void add_depthwise(Algorithms& table);
void add_grouped(Algorithms& table);
void add_separable(Algorithms& table);
void add_attention(Algorithms& table);
/// Joins each depthwise convolution of a large image with the convolutions around it.
RewriteRule make_separable_rule(const Target& target);
/// Joins a convolution of few channels with the max pooling after it.
RewriteRule make_stem_rule(const Target& target);
/// Joins two 1x1 convolutions with a large tensor between them. The rule serves one graph.
RewriteRule make_pointwise_pair_rule(const Target& target);
/// Joins a hard sigmoid with the product by a number before it.
RewriteRule make_slope_rule();

// The `blas` set's.
void add_blas_products(Algorithms& table);
void add_blas_grouped(Algorithms& table);

/// Images with a border of zeros, channels-last.
OpPtr make_pad_op(Size2d padding);

}  // namespace tenscope::detail::cpu
