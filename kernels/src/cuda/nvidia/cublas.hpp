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
#define TENSCOPE_LOAD(symbol) (library.require<decltype(symbol)>(#symbol))
  decltype(cublasLtCreate)* create = TENSCOPE_LOAD(cublasLtCreate);
  decltype(cublasLtGetVersion)* version = TENSCOPE_LOAD(cublasLtGetVersion);
  decltype(cublasLtGetStatusName)* status_name = TENSCOPE_LOAD(cublasLtGetStatusName);
  decltype(cublasLtMatrixLayoutInit_internal)* init_layout =
      TENSCOPE_LOAD(cublasLtMatrixLayoutInit_internal);
  decltype(cublasLtMatrixLayoutSetAttribute)* set_layout =
      TENSCOPE_LOAD(cublasLtMatrixLayoutSetAttribute);
  decltype(cublasLtMatmulDescInit_internal)* init_operation =
      TENSCOPE_LOAD(cublasLtMatmulDescInit_internal);
  decltype(cublasLtMatmulDescSetAttribute)* set_operation =
      TENSCOPE_LOAD(cublasLtMatmulDescSetAttribute);
  decltype(cublasLtMatmulPreferenceInit_internal)* init_preference =
      TENSCOPE_LOAD(cublasLtMatmulPreferenceInit_internal);
  decltype(cublasLtMatmulPreferenceSetAttribute)* set_preference =
      TENSCOPE_LOAD(cublasLtMatmulPreferenceSetAttribute);
  decltype(cublasLtMatmulAlgoGetHeuristic)* get_heuristic =
      TENSCOPE_LOAD(cublasLtMatmulAlgoGetHeuristic);
  decltype(cublasLtMatmulAlgoCapGetAttribute)* get_capability =
      TENSCOPE_LOAD(cublasLtMatmulAlgoCapGetAttribute);
  decltype(cublasLtMatmul)* matmul = TENSCOPE_LOAD(cublasLtMatmul);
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

  LibraryPlans plan(const Gemm& gemm, int64_t most_workspace_bytes) const;
  bool multiply(const LibraryPlan& plan, const GemmArguments& arguments, cudaStream_t stream) const;

 private:
  cublasLtHandle_t handle_ = nullptr;
};

}  // namespace tenscope::detail::cuda
