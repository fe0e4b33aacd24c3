#include "tenscope/detail/optimize.hpp"

#include "optimize/rules.hpp"

namespace tenscope::detail {
namespace {

Tensor recognise_function(Rewriter& graph, const GraphNode& node) {
  for (const auto pattern : {as_activation, as_layer_norm, as_attention}) {
    if (Tensor single = pattern(graph, node); single.defined()) return single;
  }
  return {};
}

}  // namespace

Graph simplify(Graph graph) {
  drop_dead_ops(graph);
  graph = rewrite(graph, recognise_function);
  return rewrite(graph, make_folding_rule());
}

Graph optimize(Graph graph, const Backend& backend) {
  graph = simplify(std::move(graph));
  graph = rewrite(graph, fuse_epilogue);
  for (const RewriteRule& rule : backend.rules()) graph = rewrite(graph, rule);
  return graph;
}

}  // namespace tenscope::detail
