// CUDA's algorithms, by the file that adds them. All of this is host code.
#pragma once

#include "algorithm_table.hpp"
#include "applies.hpp"
#include "cuda/cuda_queue.hpp"
#include "cuda/ops/multiplier.hpp"

namespace tenscope::detail::cuda {

/// What a kernel is built for. Floating results already have the type of the precision.
struct Target {
  Planner planner;
  /// As `Driver::kernel_architecture` gives it.
  int architecture = 0;

  /// What cuBLASLt computes in, given factors of this type.
  Precision product_precision(DType dtype) const {
    return dtype == DType::f32 && planner.allows_tf32() ? Precision::tf32 : precision_of(dtype);
  }

  static constexpr std::string_view kDevice = "CUDA";
  static constexpr std::string_view kFloatTypes = "f32, f16 or bf16";
  static bool computes_in(DType dtype) { return is_floating(dtype); }
  /// About an H100's in fp32. The candidates for an op have equal FLOPs so far, so no choice
  /// depends on it.
  static double flops_per_byte() { return 20; }
};

using Algorithms = AlgorithmTable<Target>;

/// Whether a `Map` computes it.
inline bool is_mapped(const ArithmeticOp& op, const Operands& operands, const Target& target) {
  return on_floats(op, operands, target) && op.arithmetic != Arithmetic::remainder &&
         op.arithmetic != Arithmetic::elu;
}

// The simple algorithms, which cover every op.
void add_pointwise(Algorithms& table);
void add_scalar(Algorithms& table);
void add_sampling(Algorithms& table);
void add_recurrent(Algorithms& table);
void add_host_ops(Algorithms& table);
void add_indexing(Algorithms& table);
void add_reductions(Algorithms& table);
void add_products(Algorithms& table);
void add_direct_convolutions(Algorithms& table);
void add_attention(Algorithms& table);

// The candidates, which the chooser uses where they pass its check and are faster.
void add_product_candidates(Algorithms& table);
void add_cudnn_candidates(Algorithms& table);
void add_fused_attention(Algorithms& table);

}  // namespace tenscope::detail::cuda
