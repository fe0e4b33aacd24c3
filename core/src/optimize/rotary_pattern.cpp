// x cos + concat(-b, a) sin, where a and b are the halves of x's last axis.
#include "optimize/patterns.hpp"
#include "tenscope/detail/ops/movement.hpp"
#include "tenscope/detail/ops/view.hpp"

namespace tenscope::detail {
namespace {

// The x of which `value` is the first half, or the second.
Tensor whole_of(const Rewriter& graph, const Tensor& value, int64_t half) {
  const auto view = graph.producer<ViewOp>(value);
  const auto* slice = view ? std::get_if<ViewOp::Slice>(&view.op->how) : nullptr;
  const bool is_half = slice != nullptr && slice->axis == value.rank() - 1 &&
                       2 * value.size(-1) == view.inputs[0].size(-1) &&
                       slice->begin == half * value.size(-1);
  return is_half ? view.inputs[0] : Tensor();
}

// The x that `value` is with its halves rotated.
Tensor rotated_from(const Rewriter& graph, const Tensor& value) {
  const auto joined = graph.producer<ConcatOp>(value);
  if (!joined || joined.inputs.size() != 2 || joined.op->axis != value.rank() - 1) return {};
  const auto negated = as_scaling(graph.producer<ArithmeticOp>(joined.inputs[0]));
  if (!negated || negated->number != -1) return {};
  const Tensor x = whole_of(graph, joined.inputs[1], 0);
  return is_same(x, whole_of(graph, negated->operand, 1)) ? x : Tensor();
}

}  // namespace

Tensor as_rotary(const Rewriter& graph, const GraphNode& node) {
  const ArithmeticMatch sum = match<ArithmeticOp>(node);
  if (!is(sum, Arithmetic::add) || !is_floating(node.output().dtype)) return {};
  for (size_t i = 0; i < 4; ++i) {
    const ArithmeticMatch turned = arithmetic_of(graph, sum.inputs[i / 2], Arithmetic::multiply);
    const ArithmeticMatch plain = arithmetic_of(graph, sum.inputs[1 - i / 2], Arithmetic::multiply);
    if (!turned || !plain) return {};
    const Tensor x = rotated_from(graph, turned.inputs[i % 2]);
    for (size_t j = 0; j < 2 && type_of(x) == node.output(); ++j) {
      if (!is_same(x, plain.inputs[j])) continue;
      return apply(std::make_shared<RotaryOp>(),
                   {graph.mapped(x), graph.mapped(plain.inputs[1 - j]),
                    graph.mapped(turned.inputs[1 - i % 2])});
    }
  }
  return {};
}

}  // namespace tenscope::detail
