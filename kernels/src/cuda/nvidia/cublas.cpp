#include "cuda/nvidia/cublas.hpp"

#include <fmt/format.h>

#include <array>
#include <span>

#include "cuda/nvidia/check.hpp"

namespace tenscope::detail::cuda {
namespace {

Library load_library() {
  Library library = Library::find_or_in(fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR),
                                        TENSCOPE_CUBLAS_LIBRARY_DIR);
  if (library.loaded()) return library;
  throw Unavailable(
      fmt::format("cuBLAS cannot be loaded ({}); install it, or add its folder to LD_LIBRARY_PATH",
                  library.error()));
}

void check_cublas(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string message =
      fmt::format("{} failed: {}", call, CublasLt::get().status_name(status));
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemory(message);
  throw Unavailable(message);
}

cudaDataType data_type(DType dtype) {
  switch (dtype) {
    case DType::f32:
      return CUDA_R_32F;
    case DType::f16:
      return CUDA_R_16F;
    case DType::bf16:
      return CUDA_R_16BF;
    case DType::i32:
      return CUDA_R_32I;
    case DType::i64:
      return CUDA_R_64I;
    case DType::i8:
      return CUDA_R_8I;
    case DType::u8:
    case DType::boolean:
      break;
  }
  return CUDA_R_8U;
}

// Each attribute has the C type that cublasLt.h gives for it.
template <class Value>
void set(cublasLtMatrixLayoutOpaque_t& layout, cublasLtMatrixLayoutAttribute_t key, Value value) {
  check_cublas(CublasLt::get().set_layout(&layout, key, &value, sizeof value),
               "cublasLtMatrixLayoutSetAttribute");
}

template <class Value>
void set(cublasLtMatmulDescOpaque_t& operation, cublasLtMatmulDescAttributes_t key, Value value) {
  check_cublas(CublasLt::get().set_operation(&operation, key, static_cast<const void*>(&value),
                                             sizeof(Value)),
               "cublasLtMatmulDescSetAttribute");
}

template <class Value>
void set(cublasLtMatmulPreferenceOpaque_t& preference, cublasLtMatmulPreferenceAttributes_t key,
         Value value) {
  check_cublas(CublasLt::get().set_preference(&preference, key, &value, sizeof value),
               "cublasLtMatmulPreferenceSetAttribute");
}

void init(cublasLtMatrixLayoutOpaque_t& layout, const GemmMatrix& matrix, int64_t batches) {
  check_cublas(CublasLt::get().init_layout(&layout, sizeof layout, data_type(matrix.dtype),
                                           matrix.rows, matrix.columns, matrix.leading),
               "cublasLtMatrixLayoutInit");
  if (batches == 1) return;
  set(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(batches));
  set(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t{matrix.batch_stride});
}

cublasLtEpilogue_t epilogue_of(const Gemm& gemm) {
  const bool bias = gemm.has_bias();
  switch (gemm.activation) {
    case Gemm::Epilogue::relu:
      return bias ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_RELU;
    case Gemm::Epilogue::gelu_tanh:
      return bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
    case Gemm::Epilogue::none:
      break;
  }
  return bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
}

// The heuristic is not told whether C is D, and some algorithms need that.
bool works_out_of_place(const cublasLtMatmulAlgo_t& algorithm) {
  int32_t supported = 0;
  size_t written = 0;
  check_cublas(
      CublasLt::get().get_capability(&algorithm, CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT,
                                     &supported, sizeof supported, &written),
      "cublasLtMatmulAlgoCapGetAttribute");
  return supported != 0;
}

struct CublasPlan final : LibraryPlan {
  CublasPlan(const Gemm& description, const cublasLtMatmulHeuristicResult_t& result)
      : gemm(description), choice(result) {}
  int64_t workspace_bytes() const override { return static_cast<int64_t>(choice.workspaceSize); }

  Gemm gemm;
  cublasLtMatmulHeuristicResult_t choice;
  /// Whether the algorithm can only add to what D holds.
  bool needs_c_in_d = gemm.has_c() && !works_out_of_place(choice.algo);
};

// Where the algorithm finds C. A product with a C has one batch and a dense D.
const void* place_c(const CublasPlan& plan, const GemmArguments& arguments, cudaStream_t stream) {
  if (!plan.gemm.has_c()) return arguments.d;
  if (!plan.needs_c_in_d || arguments.c == arguments.d) return arguments.c;
  const GemmMatrix& d = plan.gemm.d;
  check(cudaMemcpyAsync(arguments.d, arguments.c, d.rows * d.columns * size_in_bytes(d.dtype),
                        cudaMemcpyDeviceToDevice, stream),
        "cudaMemcpyAsync");
  return arguments.d;
}

}  // namespace

const CublasLt& CublasLt::get() {
  static const auto* const functions = new CublasLt{load_library()};
  return *functions;
}

Descriptors::Descriptors(const Gemm& gemm, const void* bias) {
  const cublasComputeType_t compute =
      gemm.allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  check_cublas(CublasLt::get().init_operation(&operation, sizeof operation, compute, CUDA_R_32F),
               "cublasLtMatmulDescInit");
  set(operation, CUBLASLT_MATMUL_DESC_TRANSA,
      int32_t{gemm.transposes_a ? CUBLAS_OP_T : CUBLAS_OP_N});
  set(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, static_cast<uint32_t>(epilogue_of(gemm)));
  if (gemm.has_bias()) set(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  init(a, gemm.a, gemm.batches);
  init(b, gemm.b, gemm.batches);
  init(d, gemm.d, gemm.batches);
}

cublasLtMatmulPreferenceOpaque_t make_preference(const Gemm& gemm, int64_t most_workspace_bytes) {
  cublasLtMatmulPreferenceOpaque_t preference{};
  check_cublas(CublasLt::get().init_preference(&preference, sizeof preference),
               "cublasLtMatmulPreferenceInit");
  set(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
      static_cast<uint64_t>(most_workspace_bytes));
  if (gemm.d.dtype != DType::f32) {
    // The other ways to split a sum keep its parts in the result's 16 bits.
    set(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
        uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  }
  const int64_t c_bytes = gemm.has_c() ? gemm.c_alignment_bytes : gemm.d.alignment_bytes;
  for (const auto& [key, bytes] :
       {std::pair{CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, gemm.a.alignment_bytes},
        std::pair{CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, gemm.b.alignment_bytes},
        std::pair{CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, c_bytes},
        std::pair{CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, gemm.d.alignment_bytes}}) {
    set(preference, key, static_cast<uint32_t>(bytes));
  }
  return preference;
}

Cublas::Cublas() { check_cublas(CublasLt::get().create(&handle_), "cublasLtCreate"); }

LibraryPlans Cublas::plan(const Gemm& gemm, int64_t most_workspace_bytes) const {
  // The heuristic reads only the alignment from the bias's address.
  Descriptors of(gemm, reinterpret_cast<const void*>(gemm.bias_alignment_bytes));
  cublasLtMatmulPreferenceOpaque_t preference = make_preference(gemm, most_workspace_bytes);
  std::array<cublasLtMatmulHeuristicResult_t, 8> results{};
  int count = 0;
  const cublasStatus_t status =
      CublasLt::get().get_heuristic(handle_, &of.operation, &of.a, &of.b, &of.d, &of.d, &preference,
                                    int{results.size()}, results.data(), &count);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return {};
  check_cublas(status, "cublasLtMatmulAlgoGetHeuristic");
  LibraryPlans plans;
  for (const auto& result : std::span(results).first(count)) {
    if (result.state == CUBLAS_STATUS_SUCCESS) {
      plans.push_back(std::make_shared<CublasPlan>(gemm, result));
    }
  }
  return plans;
}

bool Cublas::multiply(const LibraryPlan& plan, const GemmArguments& arguments,
                      cudaStream_t stream) const {
  const auto& chosen = static_cast<const CublasPlan&>(plan);
  Descriptors of(chosen.gemm, arguments.bias);
  const float beta = chosen.gemm.has_c() ? 1 : 0;
  const size_t workspace_bytes = chosen.choice.workspaceSize;
  const void* const c = place_c(chosen, arguments, stream);
  const cublasStatus_t status = CublasLt::get().matmul(
      handle_, &of.operation, &arguments.alpha, arguments.a, &of.a, arguments.b, &of.b, &beta, c,
      &of.d, arguments.d, &of.d, &chosen.choice.algo,
      workspace_bytes > 0 ? arguments.workspace : nullptr, workspace_bytes, stream);
  if (status != CUBLAS_STATUS_SUCCESS) {
    // An earlier kernel's fault shows here too, and only the runtime can name it.
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    check(cudaStreamIsCapturing(stream, &capture), "cublasLtMatmul");
    if (capture == cudaStreamCaptureStatusNone) {
      check(cudaStreamSynchronize(stream), "cublasLtMatmul");
    }
  }
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH) return false;
  check_cublas(status, "cublasLtMatmul");
  return true;
}

}  // namespace tenscope::detail::cuda
