#include "graph/capture.hpp"

#include "constant_storage.hpp"
#include "tenscope/detail/ops/view.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {

std::vector<Tensor> Capture::add_inputs(std::vector<TensorType> types) {
  std::vector<Tensor> symbols;
  symbols.reserve(types.size());
  for (const TensorType& type : types) symbols.push_back(add_node({.results = type}).front());
  graph_.inputs = std::move(types);
  return symbols;
}

std::vector<Tensor> Capture::add_node(GraphNode node) {
  for (Tensor& input : node.inputs) input = frozen(input);
  std::vector<Tensor> symbols;
  symbols.reserve(node.results.size());
  for (const TensorType& type : node.results) {
    symbols.push_back(TensorAccess::dense(
        std::make_shared<Symbol>(weak_from_this(), graph_.nodes.size(), symbols.size(), Device{}),
        type, row_major(type.shape.rank())));
  }
  graph_.nodes.push_back(std::move(node));
  return symbols;
}

Tensor Capture::add_view(const Tensor& source, Tensor view, const ViewOp& op, Where where) {
  GraphNode node{
      std::make_shared<ViewOp>(op), {source}, type_of(view), current_origin(op.kind(), where)};
  return add_node(std::move(node)).front();
}

Graph Capture::finish(std::vector<Tensor> outputs) {
  for (Tensor& output : outputs) {
    if (!output.defined()) throw InvalidInput("the model returned an undefined tensor");
    output = frozen(output);
  }
  graph_.outputs = std::move(outputs);
  return std::move(graph_);
}

Values::Values(const Graph& graph, Inputs inputs) : by_node_(graph.nodes.size()) {
  for (size_t id = 0; id < graph.inputs.size(); ++id) by_node_[id] = {inputs[id]};
}

Tensor Values::operator[](const Tensor& value) const {
  const auto* symbol = storage_as<Symbol>(value);
  return symbol == nullptr ? value : by_node_[symbol->id()][symbol->result()];
}

std::vector<Tensor> Values::all(Inputs values) const {
  std::vector<Tensor> results;
  results.reserve(values.size());
  for (const Tensor& value : values) results.push_back((*this)[value]);
  return results;
}

Graph capture(std::vector<TensorType> inputs, const Forward& forward) {
  const auto tracer = std::make_shared<Capture>();
  return tracer->finish(forward(tracer->add_inputs(std::move(inputs))));
}

}  // namespace tenscope::detail
