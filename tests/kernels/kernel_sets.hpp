#pragma once

#include <doctest/doctest.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "tenscope/context.hpp"
#include "tenscope/detail/devices.hpp"

namespace tenscope::testing {

/// "blas", and the tuned set on each SIMD target that this CPU has. TENSCOPE_TEST_KERNELS names
/// one set to test alone.
inline std::vector<std::string> kernel_sets() {
  if (const char* only = std::getenv("TENSCOPE_TEST_KERNELS")) return {only};
  std::vector<std::string> names = {"blas"};
  for (const std::string& target : detail::simd_targets()) names.push_back("tuned:" + target);
  return names;
}

template <class Test>
void on_each_kernel_set(Test test, int threads = 1) {
  for (const std::string& kernels : kernel_sets()) {
    CAPTURE(kernels);
    const Context context({.kernels = kernels, .threads = threads});
    test();
  }
}

}  // namespace tenscope::testing
