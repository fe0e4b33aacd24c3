#include "support/op_cases.hpp"

#include <doctest/doctest.h>

#include <cstdlib>

#include "kernel_sets.hpp"

namespace tenscope::testing {

// Under a sanitizer or an emulator each count takes most of a minute.
std::vector<int> thread_counts() {
  if (const char* only = std::getenv("TENSCOPE_TEST_THREADS")) return {std::stoi(only)};
#if defined(__SANITIZE_THREAD__)
  return {2};
#elif defined(__SANITIZE_ADDRESS__)
  return {1, 7};
#else
  return {1, 2, 7, 64};
#endif
}

TEST_CASE("every op matches the reference, on each kernel set, SIMD target and thread count") {
  for (const std::string& kernels : kernel_sets()) {
    for (const int threads : thread_counts()) {
      CAPTURE(kernels);
      CAPTURE(threads);
      const OpCheck check = check_all_ops({.kernels = kernels, .threads = threads});
      for (const std::string& failure : check.failures) FAIL_CHECK(failure);

      const auto blas = {"sgemm",  "im2col_sgemm",  "sgemm_attention", "eigen",
                         "copy",   "grouped_sgemm", "depthwise_rows",  "gather",
                         "scalar", "partial_sort"};
      const auto tuned = {"packed_gemm",     "indirect_gemm", "winograd_f2", "winograd_f4",
                          "tiled_attention", "simd",          "depthwise",   "grouped_gemm"};
      CHECK(check.kernels.contains("gemm_col2im"));
      if (kernels != "blas" && threads < 64) CHECK(check.kernels.contains("line_by_line"));
      if (kernels != "blas" && threads < 7) {
        for (const char* name : {"stem", "stem_winograd"}) CHECK(check.kernels.contains(name));
      }
      for (const std::string name : kernels == "blas" ? blas : tuned) {
        CHECK_MESSAGE(check.kernels.contains(name), "no case reaches ", name);
      }
    }
  }
}

}  // namespace tenscope::testing
