// The rule that makes a `PooledStemOp`.
#include "cpu/simd/stem.hpp"
#include "tenscope/detail/rewriter.hpp"

namespace tenscope::detail::cpu {

RewriteRule make_stem_rule(const Target& target) {
  return [target](Rewriter& graph, const GraphNode& node) -> Tensor {
    const auto pool = match<Pool2dOp>(node);
    if (!pool || pool.op->reduction != Reduction::max || graph.uses(node.inputs[0]) != 1 ||
        std::max(pool.op->window.height, pool.op->window.width) > kMostStemPool) {
      return {};
    }
    const auto convolution = graph.producer<Conv2dOp>(node.inputs[0]);
    const Shape& shape = node.output().shape;
    if (!convolution ||
        !is_stem(*convolution.op, convolution.inputs, shape[0] * shape[2], target)) {
      return {};
    }
    GraphNode fused = graph.mapped_producer(node.inputs[0]);
    const auto op = std::make_shared<PooledStemOp>(*convolution.op, *pool.op);
    op->results = node.results;
    op->add_cost(fused.cost());
    op->add_cost(node.cost());
    fused.op = op;
    fused.results = node.results;
    fused.absorbed.push_back(node.origin);
    return graph.emit(std::move(fused));
  };
}

}  // namespace tenscope::detail::cpu
