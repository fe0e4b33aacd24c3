// cuBLASLt, loaded on first use: linking it would cost every CPU run its half a gigabyte of code.
#pragma once

#include <cublasLt.h>

#include "cuda/driver.hpp"
#include "cuda/library.hpp"

namespace tenscope::detail::cuda {

/// The library's functions.
struct CublasLt {
  /// Throws `Unavailable` if the library cannot be loaded.
  static const CublasLt& get();

  Library library;
#define TENSCOPE_LOAD(member, symbol) \
  decltype(symbol)* member = library.require<decltype(symbol)>(#symbol)
  TENSCOPE_LOAD(create, cublasLtCreate);
  TENSCOPE_LOAD(status_name, cublasLtGetStatusName);
  TENSCOPE_LOAD(init_layout, cublasLtMatrixLayoutInit_internal);
  TENSCOPE_LOAD(set_layout, cublasLtMatrixLayoutSetAttribute);
  TENSCOPE_LOAD(init_operation, cublasLtMatmulDescInit_internal);
  TENSCOPE_LOAD(set_operation, cublasLtMatmulDescSetAttribute);
  TENSCOPE_LOAD(init_preference, cublasLtMatmulPreferenceInit_internal);
  TENSCOPE_LOAD(set_preference, cublasLtMatmulPreferenceSetAttribute);
  TENSCOPE_LOAD(get_heuristic, cublasLtMatmulAlgoGetHeuristic);
  TENSCOPE_LOAD(get_capability, cublasLtMatmulAlgoCapGetAttribute);
  TENSCOPE_LOAD(matmul, cublasLtMatmul);
#undef TENSCOPE_LOAD
};

/// A `Gemm` as cuBLASLt's descriptors. They live in place, so making them allocates nothing and
/// needs no GPU, and threads that share a plan share no descriptor.
struct Descriptors {
  Descriptors(const Gemm& gemm, const void* bias);

  cublasLtMatmulDescOpaque_t operation{};
  cublasLtMatrixLayoutOpaque_t a{}, b{}, d{};
};

cublasLtMatmulPreferenceOpaque_t make_preference(const Gemm& gemm, int64_t most_workspace_bytes);

/// cuBLASLt on one GPU, whose context must be current in every call. Thread-safe. Its handle is
/// never destroyed, which would wait for the whole GPU and may come after the library has gone.
class Cublas {
 public:
  Cublas();

  std::unique_ptr<GemmPlan> plan(const Gemm& gemm, int64_t most_workspace_bytes) const;
  void multiply(const GemmPlan& plan, const GemmArguments& arguments, cudaStream_t stream) const;

 private:
  cublasLtHandle_t handle_ = nullptr;
};

}  // namespace tenscope::detail::cuda
