#pragma once

#include <string>
#include <vector>

#include "tenscope/detail/devices.hpp"

namespace tenscope::testing {

/// "blas", and the tuned set on each SIMD target that this CPU has.
inline std::vector<std::string> kernel_sets() {
  std::vector<std::string> names = {"blas"};
  for (const std::string& target : detail::simd_targets()) names.push_back("tuned:" + target);
  return names;
}

}  // namespace tenscope::testing
