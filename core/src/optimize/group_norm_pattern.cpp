// PyTorch writes group norm as an instance norm between two reshapes, then a weight and a bias.
#include "optimize/patterns.hpp"
#include "tenscope/detail/ops/normalization.hpp"
#include "tenscope/detail/ops/view.hpp"

namespace tenscope::detail {
namespace {

// The source of a reshape.
Tensor reshaped_from(const Match<ViewOp>& view) {
  return view && std::holds_alternative<ViewOp::Reshape>(view.op->how) ? view.inputs[0] : Tensor();
}

Tensor without_reshapes(const Rewriter& graph, const GraphNode& node) {
  const Tensor normed = reshaped_from(match<ViewOp>(node));
  const auto norm = graph.producer<GroupNormOp>(normed);
  if (!norm || graph.uses(normed) != 1 || norm.op->groups != normed.size(1)) return {};
  const Tensor x = reshaped_from(graph.producer<ViewOp>(norm.inputs[0]));
  const int64_t groups = norm.op->groups;
  if (!x.defined() || type_of(x) != node.output() || x.rank() < 2 || x.size(0) != normed.size(0) ||
      x.size(1) % groups != 0) {
    return {};
  }
  const auto by_channel = [&](size_t index) {
    const Tensor by_group = graph.mapped(norm.inputs[index]).reshape({groups, 1});
    return by_group.expand({groups, x.size(1) / groups}).flatten();
  };
  const OriginScope origin(graph.node_of(normed)->origin);
  return apply(std::make_shared<GroupNormOp>(*norm.op),
               {graph.mapped(x), by_channel(1), by_channel(2)});
}

Tensor with_constant_folded(Rewriter& graph, const GraphNode& node) {
  // Each makes the weights' expressions longer.
  constexpr size_t kMostFolds = 4;
  const ArithmeticMatch found = match<ArithmeticOp>(node);
  const bool scales = is(found, Arithmetic::multiply);
  const Shape& shape = node.output().shape;
  for (size_t i = 0; (scales || is(found, Arithmetic::add)) && shape.rank() > 1 && i < 2; ++i) {
    const Tensor& constant = found.inputs[1 - i];
    if (graph.uses(found.inputs[i]) != 1 || !is_immutable(constant) ||
        constant.rank() < shape.rank() - 1 || constant.elements() != shape[1] ||
        constant.size(1 - shape.rank()) != shape[1]) {
      continue;
    }
    GraphNode norm = graph.mapped_producer(found.inputs[i]);
    if (!match<GroupNormOp>(norm) || norm.output() != node.output() ||
        norm.absorbed.size() == kMostFolds || !is_immutable(norm.inputs[1]) ||
        !is_immutable(norm.inputs[2])) {
      continue;
    }
    if (scales) norm.inputs[1] = norm.inputs[1] * constant.flatten();
    norm.inputs[2] = binary_op(found.op->arithmetic, norm.inputs[2], constant.flatten());
    norm.absorbed.push_back(node.origin);
    return graph.emit(std::move(norm));
  }
  return {};
}

}  // namespace

Tensor as_group_norm(Rewriter& graph, const GraphNode& node) {
  return match<ViewOp>(node) ? without_reshapes(graph, node) : with_constant_folded(graph, node);
}

}  // namespace tenscope::detail
