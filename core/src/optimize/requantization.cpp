// Moves each quantisation back to the step that makes its values, so that they are never floats in
// memory.
#include "optimize/dequantized.hpp"
#include "optimize/patterns.hpp"
#include "optimize/rules.hpp"
#include "tenscope/detail/ops/movement.hpp"
#include "tenscope/detail/ops/reduction.hpp"
#include "tenscope/detail/ops/view.hpp"

namespace tenscope::detail {
namespace {

class Requantizer {
 public:
  Requantizer(Rewriter& graph, const GraphNode& node, const Quantization& wanted)
      : graph_(graph), origin_(node.origin), wanted_(wanted) {}

  Tensor quantized(const Tensor& old, int depth = 8) {
    if (const auto source = eight_bit_source(graph_, old); source && source->known() == wanted_) {
      return source->values;
    }
    if (graph_.uses(old) == 1 && graph_.node_of(old) != nullptr && depth > 0) {
      if (Tensor fused = from_producer(old, depth - 1); fused.defined()) return fused;
    }
    const OriginScope origin(origin_);
    return quantize(graph_.mapped(old), wanted_);
  }

 private:
  Tensor from_producer(const Tensor& old, int depth) {
    const GraphNode& node = *graph_.node_of(old);
    if (match<Int8ProductOp>(node)) return from_product(graph_.mapped_producer(old));
    if (is(match<ArithmeticOp>(node), Arithmetic::add)) return from_sum(node);

    const OriginScope origin(node.origin);
    if (const auto view = match<ViewOp>(node)) {
      if (node.inputs[0].elements() != old.elements()) return {};
      return view.op->of(quantized(node.inputs[0], depth));
    }
    if (const auto padding = match<PadOp>(node); padding && padding.op->value == 0) {
      return pad(quantized(node.inputs[0], depth), padding.op->before, padding.op->after,
                 wanted_.zero_point);
    }
    const auto pool = match<Pool2dOp>(node);
    if (!match<ConcatOp>(node) && !(pool && pool.op->reduction == Reduction::max)) return {};
    std::vector<Tensor> parts;
    parts.reserve(node.inputs.size());
    for (const Tensor& part : node.inputs) parts.push_back(quantized(part, depth));
    return apply(node.op, std::move(parts));
  }

  Tensor from_product(GraphNode product) {
    const auto op = std::make_shared<Int8ProductOp>(*match<Int8ProductOp>(product).op);
    op->result = DType::u8;
    op->output = wanted_;
    product.op = op;
    product.results = {DType::u8, product.output().shape};
    product.absorbed.push_back(origin_);
    return graph_.emit(std::move(product));
  }

  Tensor from_sum(const GraphNode& sum) {
    const auto op = std::make_shared<Int8AddOp>();
    op->output = wanted_;
    GraphNode node{op, {}, {DType::u8, sum.output().shape}, sum.origin, {origin_}};
    for (const Tensor& term : sum.inputs) {
      const std::optional<EightBit> source = eight_bit_source(graph_, term);
      const std::optional<Quantization> known = source ? source->known() : std::nullopt;
      if (!known || term.shape() != sum.output().shape) return {};
      op->terms.at(node.inputs.size()) = *known;
      node.inputs.push_back(source->values);
    }
    return graph_.emit(std::move(node));
  }

  Rewriter& graph_;
  const Origin& origin_;
  Quantization wanted_;
};

}  // namespace

Tensor fuse_requantization(Rewriter& graph, const GraphNode& node) {
  if (!match<QuantizeOp>(node)) return {};
  const std::optional<Quantization> wanted = known_quantization(node.inputs[1], node.inputs[2]);
  return wanted ? Requantizer(graph, node, *wanted).quantized(node.inputs[0]) : Tensor();
}

}  // namespace tenscope::detail
