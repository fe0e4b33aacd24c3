// Random models over every op, for properties that must hold of any plan.
#pragma once

#include <vector>

#include "tenscope/detail/graph.hpp"

namespace tenscope::testing {

/// The same seed gives the same inputs, weights and ops, on data or on symbols.
class RandomGraph {
 public:
  explicit RandomGraph(uint64_t seed);

  const std::vector<Tensor>& inputs() const { return inputs_; }
  std::vector<Tensor> forward(detail::Inputs inputs) const;

 private:
  uint64_t seed_;
  std::vector<Tensor> inputs_;
};

/// 300, or TENSCOPE_TEST_GRAPHS for a longer search.
uint64_t graphs_to_try();

}  // namespace tenscope::testing
