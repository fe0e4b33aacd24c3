// A model as a graph of ops, found by running its code on tensors that hold no data.
#pragma once

#include <functional>
#include <vector>

#include "tenscope/detail/op.hpp"
#include "tenscope/detail/origin.hpp"

namespace tenscope::detail {

struct ViewOp;

/// One use of an op.
struct GraphNode {
  OpPtr op;
  std::vector<Tensor> inputs;
  ResultTypes results;
  Origin origin;
  /// The ops that passes fused into this one.
  std::vector<Origin> absorbed;
  /// The model's multiply-adds for the part of the result that a pass found unused.
  int64_t skipped_macs = 0;

  const TensorType& output() const { return results.front(); }
  Cost cost() const { return op->cost(inputs, output().shape); }
};

/// Takes the ops that are applied to its symbols.
class Tracer {
 public:
  virtual ~Tracer() = default;
  virtual std::vector<Tensor> add_node(GraphNode node) = 0;
  /// `view` is what `op` gives for `source`.
  virtual Tensor add_view(const Tensor& source, Tensor view, const ViewOp& op, Where where) = 0;
};

/// Storage that holds no data: a result of a graph's node, or a buffer of a plan that is being
/// built.
class Symbol final : public Storage {
 public:
  static constexpr Kind kKind = Kind::symbol;
  Symbol(std::weak_ptr<Tracer> tracer, int id, int result, Device device)
      : Storage(kKind, device), tracer_(std::move(tracer)), id_(id), result_(result) {}

  int id() const { return id_; }
  /// Which of its node's results it is.
  int result() const { return result_; }
  /// Throws if the capture has ended.
  std::shared_ptr<Tracer> tracer() const;

 private:
  std::weak_ptr<Tracer> tracer_;
  int id_;
  int result_;
};

/// The id of a symbolic tensor, or -1 for a constant or an operand that is left out.
int symbol_id(const Tensor& tensor);

/// A model's code, from its inputs to its outputs.
using Forward = std::function<std::vector<Tensor>(Inputs)>;

struct Graph {
  std::vector<TensorType> inputs;
  /// In an order that can run. A symbol's id is an index here. The first entries stand for the
  /// inputs; they have no op, and neither has an entry that a pass removed.
  std::vector<GraphNode> nodes;
  std::vector<Tensor> outputs;
};

Graph capture(std::vector<TensorType> inputs, const Forward& forward);

/// Applies the graph's ops to `inputs`, which may be symbols. Each value is let go after its last
/// use.
std::vector<Tensor> replay(const Graph& graph, Inputs inputs);

/// How often each node's results are operands or outputs.
std::vector<int> count_uses(const Graph& graph);

/// Removes the ops that no output depends on.
void drop_dead_ops(Graph& graph);

}  // namespace tenscope::detail
