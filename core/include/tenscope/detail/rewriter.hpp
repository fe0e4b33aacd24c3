// The one way to change a graph: a walk that builds a new one, and lets a rule replace each node.
#pragma once

#include "tenscope/detail/backend.hpp"
#include "tenscope/detail/graph.hpp"

namespace tenscope::detail {

/// A node's op and operands, or nothing if the op is no `Kind`.
template <class Kind>
struct Match {
  const Kind* op = nullptr;
  Inputs inputs;
  explicit operator bool() const { return op != nullptr; }
};

template <class Kind>
Match<Kind> match(const GraphNode& node) {
  return {dynamic_cast<const Kind*>(node.op.get()), node.inputs};
}

/// What a `RewriteRule` sees. It is called for each node that has one result, in order, and looks
/// for its pattern among the old graph's values. It returns the value that replaces the node, made
/// by applying ops to `mapped` values, or an undefined tensor to keep the node. Those ops get the
/// node's layer and line.
class Rewriter {
 public:
  /// The node that gives an old value, which may be a constant; null for an input or a stored
  /// weight.
  const GraphNode* node_of(const Tensor& old) const;
  template <class Kind>
  Match<Kind> producer(const Tensor& old) const {
    const GraphNode* node = node_of(old);
    return node != nullptr ? match<Kind>(*node) : Match<Kind>{};
  }
  /// 0 for a constant.
  int uses(const Tensor& old) const { return symbol_id(old) < 0 ? 0 : uses_[symbol_id(old)]; }
  /// The `symbol_id` of an old node's results.
  int id_of(const GraphNode& node) const { return static_cast<int>(&node - graph_.nodes.data()); }
  std::span<const GraphNode> nodes_after(const GraphNode& node) const {
    return std::span(graph_.nodes).subspan(id_of(node) + 1);
  }

  /// What an old value has become in the new graph.
  Tensor mapped(const Tensor& old) const;
  /// A copy of an old node, with its operands mapped.
  GraphNode mapped(const GraphNode& old) const;
  /// A copy of the new graph's node for an old value that is no constant. What earlier calls of the
  /// rule fused is in it.
  GraphNode mapped_producer(const Tensor& old) const;
  /// Adds a node to the new graph as it is, origins included.
  Tensor emit(GraphNode node) { return emit_all(std::move(node)).front(); }
  std::vector<Tensor> emit_all(GraphNode node);
  /// Makes a value of the new graph one more output.
  void add_output(Tensor value);

 private:
  friend Graph rewrite(const Graph& graph, const RewriteRule& rule);
  struct Output;
  Rewriter(const Graph& graph, Output& output)
      : graph_(graph), uses_(count_uses(graph)), output_(output) {}

  const Graph& graph_;
  std::vector<int> uses_;
  Output& output_;
};

/// The graph with `rule` applied to each node, and without the ops that this leaves unused.
Graph rewrite(const Graph& graph, const RewriteRule& rule);

}  // namespace tenscope::detail
