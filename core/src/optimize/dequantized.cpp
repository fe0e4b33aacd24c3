#include "optimize/dequantized.hpp"

#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/ops/movement.hpp"
#include "tenscope/detail/ops/reduction.hpp"
#include "tenscope/detail/ops/view.hpp"

namespace tenscope::detail {
namespace {

std::optional<EightBit> operands_of(const GraphNode& dequantization) {
  EightBit found{dequantization.inputs[0], dequantization.inputs[1], dequantization.inputs[2]};
  if (size_in_bytes(found.values.dtype()) != 1) return std::nullopt;
  for (Tensor* parameter : {&found.scale, &found.zero_point}) {
    if (parameter->elements() == 1) continue;
    if (!is_constant(*parameter)) return std::nullopt;
    *parameter = parameter->expand(found.values.shape());
  }
  return found;
}

std::optional<EightBit> source_within(int depth, Rewriter& graph, const Tensor& old) {
  const GraphNode* node = old.defined() && depth > 0 ? graph.node_of(old) : nullptr;
  if (node == nullptr) return std::nullopt;
  if (match<DequantizeOp>(*node)) return operands_of(graph.mapped(*node));

  const auto view = match<ViewOp>(*node);
  const auto padding = match<PadOp>(*node);
  const auto pool = match<Pool2dOp>(*node);
  if (!view && !(padding && padding.op->value == 0) &&
      !(pool && pool.op->reduction == Reduction::max && graph.uses(old) == 1)) {
    return std::nullopt;
  }
  std::optional<EightBit> source = source_within(depth - 1, graph, node->inputs[0]);
  if (!source) return std::nullopt;
  const OriginScope origin(node->origin);
  if (view) {
    source->values = view.op->of(source->values);
    for (Tensor* parameter : {&source->scale, &source->zero_point}) {
      if (parameter->elements() != 1) *parameter = view.op->of(*parameter);
    }
    return source;
  }
  const std::optional<Quantization> known = source->known();
  if (!known) return std::nullopt;
  source->values =
      pool ? apply(node->op, {source->values})
           : pad(source->values, padding.op->before, padding.op->after, known->zero_point);
  return source;
}

}  // namespace

bool is_dequantized_weight(const Tensor& weight) {
  const GraphNode* node = is_constant(weight) ? constant_node(weight) : nullptr;
  while (node != nullptr && match<ViewOp>(*node)) node = constant_node(node->inputs[0]);
  return node != nullptr && match<DequantizeOp>(*node);
}

std::optional<EightBit> eight_bit_source(Rewriter& graph, const Tensor& old) {
  constexpr int kMostOps = 8;
  return source_within(kMostOps, graph, old);
}

}  // namespace tenscope::detail
