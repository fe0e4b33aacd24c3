#pragma once

#include "tenscope/detail/quantizer.hpp"

namespace tenscope::detail {

/// `int8_layers`, and the steps that have an int8 kernel but would not gain from it.
std::vector<Int8Layer> candidate_layers(const Graph& graph);

/// The node whose result `value` is, or is a max pooling or padding of. -1 if there is none.
int source_node(const Graph& graph, Tensor value);

}  // namespace tenscope::detail
