// A fused product takes its consumer's place in the graph, where all that either of them needs has
// been computed.
#include <algorithm>

#include "optimize/dequantized.hpp"
#include "optimize/patterns.hpp"
#include "tenscope/detail/ops/matrix.hpp"
#include "tenscope/detail/ops/normalization.hpp"

namespace tenscope::detail {
namespace {

// The product that gives an old value, if nothing else uses that and it has no activation yet.
std::optional<GraphNode> open_product(const Rewriter& graph, const Tensor& old) {
  if (graph.uses(old) != 1) return std::nullopt;
  GraphNode node = graph.mapped_producer(old);
  const auto product = match<ProductOp>(node);
  if (!product || product.op->activation != Activation::none || !is_floating(old.dtype())) {
    return std::nullopt;
  }
  return node;
}

int channel_axis(const GraphNode& product) {
  const int axis = static_cast<const ProductOp&>(*product.op).channel_axis();
  return axis < 0 ? axis + product.output().shape.rank() : axis;
}

// Whether `addend` broadcasts to the product's result as one value per channel.
bool is_bias(const Tensor& addend, const GraphNode& product) {
  const Shape& shape = product.output().shape;
  const int from_end = channel_axis(product) - shape.rank();
  return addend.rank() >= -from_end && addend.shape()[from_end] == shape[from_end] &&
         addend.elements() == shape[from_end];
}

std::optional<GraphNode> with_addend(const Rewriter& graph, const GraphNode& sum, size_t index,
                                     bool for_int8) {
  std::optional<GraphNode> product = open_product(graph, sum.inputs[index]);
  if (!product || product->output() != sum.output()) return std::nullopt;
  const Tensor addend = graph.mapped(sum.inputs[1 - index]);
  Tensor& bias = product->inputs[ProductOp::kBias];
  Tensor& residual = product->inputs[ProductOp::kResidual];
  if (!bias.defined() && is_constant(addend) && is_bias(addend, *product)) {
    bias = addend.flatten();
  } else if (!residual.defined() && addend.shape() == sum.output().shape &&
             !(for_int8 && is_constant(addend))) {
    residual = addend;
  } else {
    return std::nullopt;
  }
  return product;
}

std::optional<GraphNode> with_addition(const Rewriter& graph, const GraphNode& sum, bool for_int8) {
  // Given two products, the later one takes the sum, so that neither moves past the other.
  const size_t later = symbol_id(sum.inputs[1]) > symbol_id(sum.inputs[0]) ? 1 : 0;
  std::optional<GraphNode> product = with_addend(graph, sum, later, for_int8);
  return product ? product : with_addend(graph, sum, 1 - later, for_int8);
}

std::optional<GraphNode> with_activation(const Rewriter& graph,
                                         const Match<ActivationOp>& function) {
  std::optional<GraphNode> product = open_product(graph, function.inputs[0]);
  if (!product) return std::nullopt;
  auto fused = static_cast<const ProductOp&>(*product->op).clone();
  fused->activation = function.op->activation;
  product->op = std::move(fused);
  return product;
}

bool parameters_are_constant(const GraphNode& node) {
  return std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                     [](const Tensor& input) { return !input.defined() || is_constant(input); });
}

// Batch norm is linear per channel, so normalising the weight without the shift, and the bias with
// it, gives the same function. Both are ops on constants, and run once at load.
std::optional<GraphNode> with_batch_norm(const Rewriter& graph, const GraphNode& norm) {
  std::optional<GraphNode> product = open_product(graph, norm.inputs[BatchNormOp::kX]);
  const int64_t channels = norm.output().shape[1];
  if (!product || channel_axis(*product) != 1 || channels == 0 ||
      is_dequantized_weight(product->inputs[ProductOp::kWeight]) ||
      product->inputs[ProductOp::kResidual].defined() || !parameters_are_constant(*product) ||
      !parameters_are_constant(norm)) {
    return std::nullopt;
  }
  // An int8 product has its scales changed in place of its weight.
  const bool in_int8 = static_cast<bool>(match<Int8ProductOp>(*product));
  Tensor& weight =
      product->inputs[in_int8 ? size_t{Int8ProductOp::kWeightScale} : size_t{ProductOp::kWeight}];
  if (in_int8)
    weight = (weight.defined() ? weight.flatten() : filled_constant({1}, 1)).expand({channels});
  Tensor& bias = product->inputs[ProductOp::kBias];
  const Tensor zeros = filled_constant({channels}, 0.0F);

  std::vector<Tensor> operands = norm.inputs;
  operands[BatchNormOp::kX] = (bias.defined() ? bias : zeros).reshape({1, channels});
  bias = apply(norm.op, operands).flatten();

  operands[BatchNormOp::kX] = weight.reshape({1, channels, -1});
  operands[BatchNormOp::kBias] = operands[BatchNormOp::kMean] = zeros;
  weight = apply(norm.op, operands).reshape(weight.shape());
  return product;
}

}  // namespace

Tensor fuse_epilogue(bool for_int8, Rewriter& graph, const GraphNode& node) {
  if (!node.op->fusable()) return {};
  std::optional<GraphNode> fused;
  if (match<BatchNormOp>(node)) fused = with_batch_norm(graph, node);
  if (is(match<ArithmeticOp>(node), Arithmetic::add)) fused = with_addition(graph, node, for_int8);
  if (const auto function = match<ActivationOp>(node)) fused = with_activation(graph, function);
  if (!fused) return {};
  fused->absorbed.push_back(node.origin);
  return graph.emit(std::move(*fused));
}

}  // namespace tenscope::detail
