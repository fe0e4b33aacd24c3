#pragma once

#include "tenscope/detail/graph.hpp"

namespace tenscope::detail {

/// Builds a graph. Every value is row-major here: layouts are chosen later, so views are nodes.
class Capture final : public Tracer, public std::enable_shared_from_this<Capture> {
 public:
  /// Called once, first.
  std::vector<Tensor> add_inputs(std::vector<TensorType> types);
  std::vector<Tensor> add_node(GraphNode node) override;
  Tensor add_view(const Tensor& source, Tensor view, const ViewOp& op, Where where) override;

  const GraphNode& node(int id) const { return graph_.nodes[id]; }
  Graph finish(std::vector<Tensor> outputs);

 private:
  Graph graph_;
};

/// What the symbols of a graph stand for during a walk over it.
class Values {
 public:
  Values(const Graph& graph, Inputs inputs);

  /// A tensor that is no symbol stands for itself.
  Tensor operator[](const Tensor& value) const;
  std::vector<Tensor> all(Inputs values) const;
  void set(size_t id, std::vector<Tensor> results) { by_node_[id] = std::move(results); }

 private:
  std::vector<std::vector<Tensor>> by_node_;
};

}  // namespace tenscope::detail
