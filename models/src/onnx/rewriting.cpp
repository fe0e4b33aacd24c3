#include "onnx/rewriting.hpp"

#include "tenscope/ops.hpp"

namespace tenscope::detail::onnx {

Tensor Rewriting::repeat(const Call& node) const {
  if (const auto view = as<ViewOp>(node)) return view.op->replay(now(node.inputs[0]));
  std::vector<Tensor> inputs;
  inputs.reserve(node.inputs.size());
  for (const Tensor& input : node.inputs) inputs.push_back(now(input));
  // A line of the importer would mean nothing to the model's author.
  return apply(node.op, std::move(inputs), Where{});
}

std::vector<Tensor> Rewriting::run(Inputs inputs, const Rule* rule) {
  std::ranges::copy(inputs.first(graph_.inputs.size()), values_.begin());
  for (int id = 0; id < std::ssize(graph_.nodes); ++id) {
    const Call& node = graph_.nodes[id];
    if (!node.op) continue;
    const LayerScope layer(node.origin.layer);
    if (rule != nullptr) values_[id] = (*rule)(*this, node, id);
    if (!values_[id].defined()) values_[id] = repeat(node);
    // A rule may look back at any value.
    if (rule != nullptr) continue;
    for (const Tensor& input : node.inputs) {
      if (const int read = symbol_id(input); read >= 0 && --uses_[read] == 0) values_[read] = {};
    }
  }
  std::vector<Tensor> outputs;
  outputs.reserve(graph_.outputs.size());
  for (const Graph::Output& output : graph_.outputs) outputs.push_back(now(output.value));
  return outputs;
}

std::vector<Tensor> replay(const Graph& graph, Inputs inputs) {
  return Rewriting(graph).run(inputs, nullptr);
}

Graph rewritten(const Graph& graph, Rewriting::Rule rule) {
  Graph result = capture(graph.inputs, [&](Inputs inputs) {
    std::vector<Graph::Output> outputs;
    for (Tensor& value : Rewriting(graph).run(inputs, &rule)) {
      outputs.push_back({graph.outputs[outputs.size()].name, std::move(value)});
    }
    return outputs;
  });
  drop_dead_ops(result);
  return result;
}

}  // namespace tenscope::detail::onnx
