// What NVIDIA's own libraries can check without a GPU.
#include <doctest/doctest.h>

#include "cuda/nvidia/check.hpp"
#include "cuda/nvidia/cublas.hpp"
#include "cuda/ops/multiplier.hpp"
#include "support/checks.hpp"
#include "tenscope/detail/ops/elementwise.hpp"
#include "tenscope/detail/stream.hpp"

namespace tenscope::testing {
namespace {

using namespace detail::cuda;

template <class Value, class Descriptor, class Key>
Value attribute(const char* getter, Descriptor& descriptor, Key key) {
  Value value{};
  size_t written = 0;
  const auto get =
      CublasLt::get().library.require<cublasStatus_t(Descriptor*, Key, void*, size_t, size_t*)>(
          getter);
  REQUIRE(get(&descriptor, key, static_cast<void*>(&value), sizeof(Value), &written) ==
          CUBLAS_STATUS_SUCCESS);
  return value;
}

}  // namespace

TEST_SUITE_BEGIN("toolkit");

TEST_CASE("cuBLASLt accepts the descriptors, and reads back what was meant") {
  constexpr const char* kOfLayout = "cublasLtMatrixLayoutGetAttribute";
  constexpr const char* kOfOperation = "cublasLtMatmulDescGetAttribute";
  constexpr const char* kOfPreference = "cublasLtMatmulPreferenceGetAttribute";
  const Gemm gemm = describe({.batches = 6,
                              .rows = 5,
                              .columns = 24,
                              .depth = 16,
                              .x = {18, 90},
                              .weight = {16, int64_t{1} << 33},
                              .out = {24, 120},
                              .dtype = DType::bf16,
                              .out_dtype = DType::bf16,
                              .bias_offset = 0,
                              .activation = detail::Activation::relu},
                             true);
  Descriptors of(gemm, &gemm);
  CHECK(attribute<uint32_t>(kOfLayout, of.a, CUBLASLT_MATRIX_LAYOUT_TYPE) == CUDA_R_16BF);
  CHECK(attribute<uint64_t>(kOfLayout, of.a, CUBLASLT_MATRIX_LAYOUT_ROWS) == 16);
  CHECK(attribute<int64_t>(kOfLayout, of.a, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET) ==
        int64_t{1} << 33);
  CHECK(attribute<int64_t>(kOfLayout, of.b, CUBLASLT_MATRIX_LAYOUT_LD) == 18);
  CHECK(attribute<uint64_t>(kOfLayout, of.d, CUBLASLT_MATRIX_LAYOUT_COLS) == 5);
  CHECK(attribute<int32_t>(kOfLayout, of.d, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) == 6);
  CHECK(attribute<int32_t>(kOfOperation, of.operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE) ==
        CUBLAS_COMPUTE_32F);
  CHECK(attribute<int32_t>(kOfOperation, of.operation, CUBLASLT_MATMUL_DESC_TRANSA) == CUBLAS_OP_T);
  CHECK(attribute<uint32_t>(kOfOperation, of.operation, CUBLASLT_MATMUL_DESC_EPILOGUE) ==
        CUBLASLT_EPILOGUE_RELU_BIAS);
  CHECK(attribute<const void*>(kOfOperation, of.operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER) ==
        &gemm);

  auto preference = make_preference(gemm, 32 << 20);
  CHECK(attribute<uint64_t>(kOfPreference, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) ==
        32 << 20);
  CHECK(attribute<uint32_t>(kOfPreference, preference,
                            CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES) == 4);
}

TEST_CASE("CUDA's errors are told apart") {
  CHECK_NOTHROW(check(cudaSuccess, "call"));
  CHECK_THROWS_AS(check(cudaErrorMemoryAllocation, "call"), OutOfMemory);
  CHECK(contains(message_of<detail::DeviceLost>([] { check(cudaErrorIllegalAddress, "call"); }),
                 "cudaErrorIllegalAddress"));
  CHECK_THROWS_AS(check_driver(CUDA_ERROR_LAUNCH_FAILED, "call"), detail::DeviceLost);
  CHECK_THROWS_AS(check_driver(CUDA_ERROR_OUT_OF_MEMORY, "call"), OutOfMemory);
  CHECK(contains(message_of<Unavailable>([] { check(cudaErrorNoKernelImageForDevice, "call"); }),
                 "TENSCOPE_CUDA_ARCHITECTURES"));
}

TEST_SUITE_END();

}  // namespace tenscope::testing
