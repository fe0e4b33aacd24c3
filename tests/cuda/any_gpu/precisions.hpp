// The tests of this folder run twice: over the host stand-in, and on a GPU if there is one.
#pragma once

#include <string>
#include <vector>

#include "cuda/cuda_backend.hpp"

namespace tenscope::testing {

struct TestedPrecision {
  std::string name;
  /// The relative error that a model's logits may have.
  double error;
};

/// Those that cuda:0 has.
inline std::vector<TestedPrecision> precisions() {
  std::vector<TestedPrecision> all = {
      {"fp32", 1e-4}, {"tf32", 5e-3}, {"fp16", 5e-3}, {"bf16", 3e-2}};
  const auto facts = detail::cuda::require_device(Device::parse("cuda"));
  std::erase_if(all, [&](const TestedPrecision& precision) {
    return !detail::cuda::has_precision(facts, precision.name);
  });
  return all;
}

}  // namespace tenscope::testing
