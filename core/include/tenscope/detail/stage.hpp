// A model whose sizes or branches depend on data runs in stages. Each is planned for the values
// that the one before it found.
#pragma once

#include "tenscope/detail/graph.hpp"

namespace tenscope::detail {

struct Stage {
  /// In the last stage it gives the model's outputs. In another it gives the `deciding` values,
  /// and then the first inputs of the next stage.
  Forward forward;
  size_t deciding = 0;
  /// Which of its own inputs follow those. Last comes an i64 that differs from run to run, as a
  /// seed.
  std::vector<size_t> passed_on = {};
  /// Null in the last stage. It takes the deciding values, row-major on the host.
  std::function<Stage(Inputs)> next = {};
  /// The nodes that those two functions keep in memory.
  int64_t weight = 0;
};

/// A model's first stage, for inputs of these types. Safe to call from several threads.
using Staging = std::function<Stage(const std::vector<TensorType>&)>;

Staging in_one_stage(Forward forward);

}  // namespace tenscope::detail
