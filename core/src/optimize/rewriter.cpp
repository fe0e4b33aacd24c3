#include "tenscope/detail/rewriter.hpp"

#include "graph/capture.hpp"
#include "tenscope/detail/constant.hpp"

namespace tenscope::detail {

struct Rewriter::Output {
  explicit Output(const Graph& old) : values(old, capture->add_inputs(old.inputs)) {}
  std::shared_ptr<Capture> capture = std::make_shared<Capture>();
  Values values;
  std::vector<Tensor> added_outputs;
};

const GraphNode* Rewriter::node_of(const Tensor& old) const {
  if (is_constant(old)) return constant_node(old);
  const int id = symbol_id(old);
  return id >= 0 && graph_.nodes[id].op ? &graph_.nodes[id] : nullptr;
}

Tensor Rewriter::mapped(const Tensor& old) const { return output_.values[old]; }

GraphNode Rewriter::mapped(const GraphNode& old) const {
  return {old.op,          output_.values.all(old.inputs), old.results, old.origin, old.absorbed,
          old.skipped_macs};
}

GraphNode Rewriter::mapped_producer(const Tensor& old) const {
  const int id = symbol_id(mapped(old));
  return id >= 0 ? output_.capture->node(id) : GraphNode{};
}

std::vector<Tensor> Rewriter::emit_all(GraphNode node) {
  return output_.capture->add_node(std::move(node));
}

void Rewriter::add_output(Tensor value) { output_.added_outputs.push_back(std::move(value)); }

Graph rewrite(const Graph& graph, const RewriteRule& rule) {
  Rewriter::Output output(graph);
  Rewriter rewriter(graph, output);
  for (const GraphNode& node : graph.nodes) {
    if (!node.op) continue;
    const OriginScope origin(node.origin);
    Tensor replacement = node.results.size() == 1 ? rule(rewriter, node) : Tensor();
    output.values.set(rewriter.id_of(node), replacement.defined()
                                                ? std::vector{std::move(replacement)}
                                                : output.capture->add_node(rewriter.mapped(node)));
  }
  std::vector<Tensor> outputs = output.values.all(graph.outputs);
  std::ranges::move(output.added_outputs, std::back_inserter(outputs));
  Graph result = output.capture->finish(std::move(outputs));
  drop_dead_ops(result);
  return result;
}

}  // namespace tenscope::detail
