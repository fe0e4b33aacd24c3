#include "tenscope/detail/graph.hpp"

#include <algorithm>

#include "graph/capture.hpp"
#include "tenscope/detail/ops/view.hpp"
#include "tenscope/error.hpp"
#include "tenscope/ops.hpp"

namespace tenscope::detail {

std::shared_ptr<Tracer> Symbol::tracer() const {
  if (auto tracer = tracer_.lock()) return tracer;
  throw InvalidInput("this tensor was kept from a model's capture, and holds no data");
}

int symbol_id(const Tensor& tensor) {
  const auto* symbol = storage_as<Symbol>(tensor);
  return symbol != nullptr ? symbol->id() : -1;
}

std::vector<Tensor> replay(const Graph& graph, Inputs inputs) {
  Values values(graph, inputs);
  std::vector<int> uses = count_uses(graph);
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    const GraphNode& node = graph.nodes[id];
    if (!node.op) continue;
    const auto* view = dynamic_cast<const ViewOp*>(node.op.get());
    OriginState state = open_origin();
    state.layer = node.origin.layer;
    state.node = &node.origin.node;
    if (view == nullptr) state.kind = node.origin.kind;
    const OriginScope origin(state);
    if (view != nullptr) {
      values.set(id, {view->of(values[node.inputs[0]], node.origin.where)});
    } else {
      values.set(id, apply_all(node.op, values.all(node.inputs), node.origin.where));
    }
    for (const Tensor& input : node.inputs) {
      if (const int read = symbol_id(input); read >= 0 && --uses[read] == 0) values.set(read, {});
    }
  }
  return values.all(graph.outputs);
}

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.nodes.size());
  const auto count = [&](const Tensor& value) {
    if (const int id = symbol_id(value); id >= 0) ++uses[id];
  };
  for (const GraphNode& node : graph.nodes) std::ranges::for_each(node.inputs, count);
  std::ranges::for_each(graph.outputs, count);
  return uses;
}

void drop_dead_ops(Graph& graph) {
  std::vector<int> uses = count_uses(graph);
  for (size_t id = graph.nodes.size(); id-- > graph.inputs.size();) {
    if (uses[id] > 0) continue;
    for (const Tensor& input : graph.nodes[id].inputs) {
      if (symbol_id(input) >= 0) --uses[symbol_id(input)];
    }
    graph.nodes[id] = {};
  }
}

}  // namespace tenscope::detail
