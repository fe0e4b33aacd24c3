// The products of a quantised graph, as a file spells them, become `Int8ProductOp`s.
#include "optimize/dequantized.hpp"
#include "optimize/patterns.hpp"
#include "optimize/rules.hpp"
#include "tenscope/detail/ops/movement.hpp"
#include "tenscope/detail/ops/view.hpp"

namespace tenscope::detail {
namespace {

using enum Int8ProductOp::MoreInput;

// One value, or one for each index of `axis`. Nothing if it varies along another.
Tensor along_channels(Tensor parameter, int axis) {
  if (parameter.elements() == 1) return parameter;
  for (int other = 0; other < parameter.rank(); ++other) {
    if (other == axis) continue;
    if (parameter.size(other) > 1 && parameter.strides()[other] != 0) return {};
    parameter = parameter.slice(other, 0, 1);
  }
  return parameter.flatten();
}

Tensor from_dequantized(Rewriter& graph, const GraphNode& node) {
  std::optional<EightBit> weight = eight_bit_source(graph, node.inputs[ProductOp::kWeight]);
  if (!weight) return {};
  const std::optional<EightBit> x = eight_bit_source(graph, node.inputs[ProductOp::kX]);
  if (!x || x->values.dtype() != DType::u8 || x->scale.elements() * x->zero_point.elements() != 1) {
    return {};
  }
  const auto op = std::make_shared<Int8ProductOp>();
  GraphNode product = graph.mapped(node);
  product.op = op;
  product.inputs.resize(kInputs);
  const auto own = match<ProductOp>(node);
  if (own) op->activation = own.op->activation;
  if (const auto conv = match<Conv2dOp>(node)) op->convolution = conv.op->options;
  const int channel_axis = own ? 0 : weight->values.rank() - 1;
  product.inputs[kWeightScale] = along_channels(weight->scale, channel_axis);
  product.inputs[kWeightZero] = along_channels(weight->zero_point, channel_axis);
  if (!product.inputs[kWeightScale].defined() || !product.inputs[kWeightZero].defined()) return {};
  product.inputs[ProductOp::kWeight] = own ? weight->values : weight->values.transpose(-1, -2);
  product.inputs[ProductOp::kX] = x->values;
  product.inputs[kXScale] = x->scale;
  product.inputs[kXZero] = x->zero_point;
  const auto residual =
      own ? eight_bit_source(graph, node.inputs[ProductOp::kResidual]) : std::nullopt;
  if (const auto known = residual ? residual->known() : std::nullopt) {
    op->residual = *known;
    product.inputs[ProductOp::kResidual] = residual->values;
  }
  return graph.emit(std::move(product));
}

bool is_per_channel(const Tensor& factor, const GraphNode& product) {
  const Shape& shape = product.output().shape;
  const int from_end = match<Int8ProductOp>(product).op->convolution ? -3 : -1;
  return factor.elements() == 1 ||
         (is_constant(factor) && factor.rank() >= -from_end &&
          factor.size(from_end) == shape[from_end] && factor.elements() == shape[from_end]);
}

// Dynamic quantisation is written as float(sums) * (x's scale * the weight's).
Tensor from_scaled_sums(Rewriter& graph, const GraphNode& node, size_t index) {
  const auto cast = graph.producer<CopyOp>(node.inputs[index]);
  if (!cast || graph.uses(node.inputs[index]) != 1 || graph.uses(cast.inputs[0]) != 1) return {};
  GraphNode product = graph.mapped_producer(cast.inputs[0]);
  const auto sums = match<Int8ProductOp>(product);
  if (!sums || sums.op->result != DType::i32 || node.output().dtype != DType::f32 ||
      product.output().shape != node.output().shape) {
    return {};
  }
  const Tensor& factor = node.inputs[1 - index];
  const ArithmeticMatch both =
      is_constant(factor) ? ArithmeticMatch{} : arithmetic_of(graph, factor, Arithmetic::multiply);
  const size_t of_x = both && is_constant(both.inputs[0]) ? 1 : 0;
  if (both && both.inputs[of_x].elements() == 1 && is_per_channel(both.inputs[1 - of_x], product)) {
    product.inputs[kXScale] = graph.mapped(both.inputs[of_x]);
    product.inputs[kWeightScale] = graph.mapped(both.inputs[1 - of_x]).flatten();
  } else if (is_per_channel(factor, product)) {
    product.inputs[is_constant(factor) ? kWeightScale : kXScale] = graph.mapped(factor).flatten();
  } else {
    return {};
  }
  const auto op = std::make_shared<Int8ProductOp>(*sums.op);
  op->result = DType::f32;
  product.op = op;
  product.results = node.results;
  product.absorbed.push_back(node.origin);
  return graph.emit(std::move(product));
}

// The value before its sign was flipped, through views.
Tensor unflipped(const Rewriter& graph, const Tensor& old, int depth = 8) {
  if (const auto flip = graph.producer<FlipSignOp>(old)) return graph.mapped(flip.inputs[0]);
  const auto view = graph.producer<ViewOp>(old);
  const Tensor source = view && depth > 0 ? unflipped(graph, view.inputs[0], depth - 1) : Tensor();
  return source.defined() ? view.op->of(source) : source;
}

}  // namespace

Tensor cancel_sign_flips(Rewriter& graph, const GraphNode& node) {
  return match<FlipSignOp>(node) ? unflipped(graph, node.inputs[0]) : Tensor();
}

Tensor as_int8_product(Rewriter& graph, const GraphNode& node) {
  if (node.output().shape.elements() == 0) return {};
  if (match<Conv2dOp>(node) || match<LinearOp>(node) || match<MatmulOp>(node)) {
    return from_dequantized(graph, node);
  }
  if (!is(match<ArithmeticOp>(node), Arithmetic::multiply)) return {};
  const Tensor product = from_scaled_sums(graph, node, 0);
  return product.defined() ? product : from_scaled_sums(graph, node, 1);
}

}  // namespace tenscope::detail
