// A model as a graph of ops, found by running its code on tensors that hold no data.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tenscope/detail/op.hpp"

namespace tenscope::detail {

/// Where an op came from.
struct Origin {
  std::string kind;
  std::string layer;
  Where where;
};

/// One use of an op.
struct Call {
  OpPtr op;
  std::vector<Tensor> inputs;
  TensorType output;
  Origin origin;
  /// The ops that passes fused into this one.
  std::vector<Origin> absorbed;
};

/// Makes a view of a tensor, whatever its strides turn out to be.
using ViewFunction = std::function<Tensor(const Tensor&)>;

/// Takes the ops that are applied to its symbols.
class Tracer {
 public:
  virtual ~Tracer() = default;
  virtual Tensor add_call(Call call) = 0;
  /// `view` is what `replay` gives for `source`.
  virtual Tensor add_view(const Tensor& source, Tensor view, ViewFunction replay) = 0;
};

/// Storage that holds no data: a node of a graph, or a buffer of a plan that is being built.
class Symbol final : public Storage {
 public:
  static constexpr Kind kKind = Kind::symbol;
  Symbol(std::weak_ptr<Tracer> tracer, int id, Device device)
      : Storage(kKind, device), tracer_(std::move(tracer)), id_(id) {}

  int id() const { return id_; }
  /// Throws if the capture has ended.
  std::shared_ptr<Tracer> tracer() const;

 private:
  std::weak_ptr<Tracer> tracer_;
  int id_;
};

/// The id of a symbolic tensor, or -1 for a constant or an operand that is left out.
int symbol_id(const Tensor& tensor);

/// A view in a graph. It costs nothing unless the layout of its source forces a copy.
struct ViewOp final : Op {
  ViewOp(ViewFunction function, const TensorType& result)
      : replay(std::move(function)), type(result) {}
  ViewFunction replay;
  TensorType type;

  std::string_view kind() const override { return "view"; }
  TensorType infer(Inputs /*inputs*/) const override { return type; }
};

struct Graph {
  struct Input {
    std::string name;
    TensorType type;
  };
  struct Output {
    std::string name;
    Tensor value;
  };

  std::vector<Input> inputs;
  /// In an order that can run. A symbol's id is an index here. The first entries stand for the
  /// inputs; they have no op, and neither has an entry that a pass removed.
  std::vector<Call> nodes;
  std::vector<Output> outputs;
};

Graph capture(std::vector<Graph::Input> inputs,
              const std::function<std::vector<Graph::Output>(Inputs)>& model);

/// How often each node is an operand or an output.
std::vector<int> count_uses(const Graph& graph);

// Passes. Each leaves ops that it does not know alone.

/// Removes the ops that no output depends on.
void drop_dead_ops(Graph& graph);
/// Folds a batch norm into the weights of the convolution or linear layer before it.
void fold_batch_norms(Graph& graph);
/// Moves a bias, a residual addition and an activation into the product before them.
void fuse_epilogues(Graph& graph);
/// All of them, in that order.
void optimize(Graph& graph);

}  // namespace tenscope::detail
