// What the optimiser leaves of a graph, in words.
#pragma once

#include <string>

#include "tenscope/detail/devices.hpp"
#include "tenscope/detail/optimize.hpp"

namespace tenscope::testing {

/// With the rules that all back ends share.
inline detail::Graph optimized_graph(std::vector<detail::TensorType> inputs,
                                     const detail::Forward& forward) {
  return detail::optimize(detail::capture(std::move(inputs), forward),
                          *detail::make_backend({.kernels = "blas"}));
}

/// Each op with those that it absorbed: "conv2d+relu add".
inline std::string steps_in(const detail::Graph& graph, bool with_views = false) {
  std::string text;
  for (const detail::GraphNode& node : graph.nodes) {
    if (!node.op || (node.origin.kind == "view" && !with_views)) continue;
    text += (text.empty() ? "" : " ") + node.origin.kind;
    for (const detail::Origin& origin : node.absorbed) text += "+" + origin.kind;
  }
  return text;
}

}  // namespace tenscope::testing
