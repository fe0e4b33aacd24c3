#include "tenscope/detail/optimize.hpp"

#include <functional>

#include "optimize/rules.hpp"
#include "tenscope/detail/ops/quantized.hpp"

namespace tenscope::detail {
namespace {

Tensor recognise_function(Rewriter& graph, const GraphNode& node) {
  for (const auto pattern : {as_activation, as_layer_norm, as_rms_norm, as_rotary, as_attention}) {
    if (Tensor single = pattern(graph, node); single.defined()) return single;
  }
  return as_group_norm(graph, node);
}

bool is_quantized_op(const GraphNode& node) {
  return match<QuantizeOp>(node) || match<DequantizeOp>(node) || match<Int8ProductOp>(node);
}

}  // namespace

Graph simplify(Graph graph) {
  drop_dead_ops(graph);
  graph = rewrite(graph, recognise_function);
  return rewrite(graph, make_folding_rule());
}

Graph optimize(Graph graph, const Backend& backend, const GraphPass& pass) {
  graph = simplify(std::move(graph));
  const bool quantized = std::ranges::any_of(graph.nodes, is_quantized_op);
  const RewriteRule epilogues = std::bind_front(fuse_epilogue, quantized || pass);
  graph = push_slices_down(rewrite(graph, epilogues));
  if (pass) graph = pass(graph);
  if (quantized || pass) {
    for (const RewriteRule& rule : std::initializer_list<RewriteRule>{
             cancel_sign_flips, as_int8_product, epilogues, fuse_requantization}) {
      graph = rewrite(graph, rule);
    }
  }
  for (const RewriteRule& rule : backend.rules()) graph = rewrite(graph, rule);
  return graph;
}

}  // namespace tenscope::detail
