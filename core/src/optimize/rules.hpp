// The rules that every back end gets.
#pragma once

#include "tenscope/detail/rewriter.hpp"

namespace tenscope::detail {

// Functions that are spelled out. Each gives the single op that computes the same as `node`.
Tensor as_activation(const Rewriter& graph, const GraphNode& node);
Tensor as_layer_norm(const Rewriter& graph, const GraphNode& node);
Tensor as_rms_norm(const Rewriter& graph, const GraphNode& node);
Tensor as_group_norm(Rewriter& graph, const GraphNode& node);
Tensor as_rotary(const Rewriter& graph, const GraphNode& node);
Tensor as_attention(const Rewriter& graph, const GraphNode& node);

/// Merges chains of views, folds per-channel constants into the product before them, and moves
/// additions and activations past views to that product. The rule serves one graph.
RewriteRule make_folding_rule();

/// Fuses a batch norm, a bias, a residual or an activation into the product that feeds it.
/// `for_int8`, a constant is no residual: it would be one at a single batch size, and be rounded
/// otherwise there.
Tensor fuse_epilogue(bool for_int8, Rewriter& graph, const GraphNode& node);

/// Computes only the rows that a slice keeps, in the ops before it that work row by row.
Graph push_slices_down(Graph graph);

// For graphs that have 8-bit values, in the order in which they apply.
Tensor cancel_sign_flips(Rewriter& graph, const GraphNode& node);
Tensor as_int8_product(Rewriter& graph, const GraphNode& node);
Tensor fuse_requantization(Rewriter& graph, const GraphNode& node);

}  // namespace tenscope::detail
