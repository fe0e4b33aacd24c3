// Running a captured graph again: on real tensors, on symbols, or with some of its ops replaced.
#pragma once

#include "tenscope/detail/function_ref.hpp"
#include "tenscope/detail/graph.hpp"

namespace tenscope::detail::onnx {

/// The graph's outputs for `inputs`. Each value is let go after its last use.
std::vector<Tensor> replay(const Graph& graph, Inputs inputs);

/// A graph in the middle of a replay. Its own tensors are called old.
class Rewriting {
 public:
  explicit Rewriting(const Graph& graph)
      : graph_(graph), uses_(count_uses(graph)), values_(graph.nodes.size()) {}

  /// The op that gives an old value, if it is a `Kind`, and that op's operands.
  template <class Kind>
  struct Made {
    const Kind* op = nullptr;
    Inputs inputs;
    explicit operator bool() const { return op != nullptr; }
  };
  template <class Kind>
  Made<Kind> made_by(const Tensor& old) const {
    const int id = symbol_id(old);
    return id < 0 ? Made<Kind>{} : as<Kind>(graph_.nodes[id]);
  }
  template <class Kind>
  static Made<Kind> as(const Call& call) {
    return {dynamic_cast<const Kind*>(call.op.get()), call.inputs};
  }

  int uses(const Tensor& old) const { return symbol_id(old) < 0 ? 0 : uses_[symbol_id(old)]; }
  /// What an old value has become.
  const Tensor& now(const Tensor& old) const {
    return symbol_id(old) < 0 ? old : values_[symbol_id(old)];
  }

  /// Gives what takes the place of a node, or nothing to keep it.
  using Rule = FunctionRef<Tensor(const Rewriting&, const Call& node, int id)>;
  std::vector<Tensor> run(Inputs inputs, const Rule* rule);

 private:
  Tensor repeat(const Call& node) const;

  const Graph& graph_;
  std::vector<int> uses_;
  std::vector<Tensor> values_;
};

/// The graph with `rule` applied to each node, and without the ops that this leaves unused.
Graph rewritten(const Graph& graph, Rewriting::Rule rule);

/// Replaces activations, layer norms and attention that are spelled out with the single op.
Graph recognise_functions(const Graph& graph);

/// Merges chains of views, folds per-channel constants into the product before them, and moves
/// additions and activations past views to that product, with which a plan can then fuse them.
Graph fold_into_products(const Graph& graph);

}  // namespace tenscope::detail::onnx
