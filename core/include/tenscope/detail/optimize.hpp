// The optimiser. Every model goes through it, whether it was written in C++ or imported.
#pragma once

#include "tenscope/detail/backend.hpp"
#include "tenscope/detail/graph.hpp"

namespace tenscope::detail {

/// The first half, whose result can still run op by op. It drops dead ops, replaces functions that
/// are spelled out with the single op, merges chains of views, and folds per-channel constants into
/// the product before them.
Graph simplify(Graph graph);

/// A change to a whole graph, such as quantising it.
using GraphPass = std::function<Graph(const Graph&)>;

/// `simplify`, then fuses batch norms, biases, residuals and activations into products. `pass`
/// comes next if there is one, then the int8 fusions, then the back end's own rules.
Graph optimize(Graph graph, const Backend& backend, const GraphPass& pass = {});

}  // namespace tenscope::detail
