// (x - mean) / sqrt(variance + epsilon) along one axis, then perhaps a weight and a bias.
#include <bit>

#include "optimize/patterns.hpp"
#include "tenscope/detail/ops/reduction.hpp"

namespace tenscope::detail {
namespace {

struct Norm {
  Tensor x;
  int axis = 0;
  float epsilon = 0;
  Tensor weight;
  Tensor bias;
};

struct Mean {
  Tensor of;
  int axis;
};

std::optional<Mean> as_mean(const Rewriter& graph, const Tensor& value) {
  const auto found = graph.producer<ReduceOp>(value);
  if (!found || found.op->reduction != Reduction::mean ||
      !std::has_single_bit(found.op->axis_mask)) {
    return std::nullopt;
  }
  return Mean{found.inputs[0], std::countr_zero(found.op->axis_mask)};
}

// The mean that `value` is the deviation from.
std::optional<Mean> as_deviation(const Rewriter& graph, const Tensor& value) {
  const ArithmeticMatch difference = arithmetic_of(graph, value, Arithmetic::subtract);
  if (!difference) return std::nullopt;
  const std::optional<Mean> mean = as_mean(graph, difference.inputs[1]);
  return mean && is_same(mean->of, difference.inputs[0]) ? mean : std::nullopt;
}

std::optional<Norm> as_standardised(const Rewriter& graph, const ArithmeticMatch& quotient) {
  if (!is(quotient, Arithmetic::divide)) return std::nullopt;
  const std::optional<Mean> centre = as_deviation(graph, quotient.inputs[0]);
  const auto root = graph.producer<ActivationOp>(quotient.inputs[1]);
  if (!centre || !root || root.op->activation != Activation::sqrt) return std::nullopt;
  const auto sum = with_number(arithmetic_of(graph, root.inputs[0], Arithmetic::add));
  if (!sum) return std::nullopt;
  const std::optional<Mean> variance = as_mean(graph, sum->operand);
  if (!variance || variance->axis != centre->axis) return std::nullopt;
  const ArithmeticMatch square = arithmetic_of(graph, variance->of, Arithmetic::multiply);
  if (!square || !is_same(square.inputs[0], square.inputs[1])) return std::nullopt;
  // Code that is written by hand often subtracts the mean twice.
  const std::optional<Mean> again = as_deviation(graph, square.inputs[0]);
  if (!again || !is_same(again->of, centre->of) || again->axis != centre->axis) return std::nullopt;
  return Norm{centre->of, centre->axis, sum->number};
}

bool is_per_feature(const Tensor& constant, const Norm& norm) {
  const int from_end = norm.axis - norm.x.rank();
  return is_constant(constant) && constant.rank() >= -from_end &&
         constant.elements() == norm.x.size(norm.axis) &&
         constant.size(from_end) == constant.elements();
}

using Matcher = std::optional<Norm> (*)(const Rewriter&, const ArithmeticMatch&);

// What `kInner` matches, or that combined with a constant, which becomes the norm's `kPart`.
template <Matcher kInner, Arithmetic kArithmetic, Tensor Norm::*kPart>
std::optional<Norm> perhaps_with(const Rewriter& graph, const ArithmeticMatch& found) {
  if (!is(found, kArithmetic)) return kInner(graph, found);
  for (size_t i = 0; i < 2; ++i) {
    if (graph.uses(found.inputs[i]) != 1) continue;
    std::optional<Norm> norm = kInner(graph, graph.producer<ArithmeticOp>(found.inputs[i]));
    if (norm && is_per_feature(found.inputs[1 - i], *norm)) {
      (*norm).*kPart = found.inputs[1 - i];
      return norm;
    }
  }
  return std::nullopt;
}

constexpr Matcher kWeighted = perhaps_with<as_standardised, Arithmetic::multiply, &Norm::weight>;
constexpr Matcher kWhole = perhaps_with<kWeighted, Arithmetic::add, &Norm::bias>;

}  // namespace

Tensor as_layer_norm(const Rewriter& graph, const GraphNode& node) {
  const std::optional<Norm> norm = kWhole(graph, match<ArithmeticOp>(node));
  if (!norm || type_of(norm->x) != node.output()) return {};
  const Shape features{norm->x.size(norm->axis)};
  const auto row = [&](const Tensor& part, float fallback) {
    return part.defined() ? part.reshape(features) : filled_constant(features, fallback);
  };
  Order swap = row_major(norm->x.rank());
  std::swap(swap[norm->axis], swap[-1]);
  const Tensor x = graph.mapped(norm->x).permute(swap);
  return layer_norm(x, row(norm->weight, 1), row(norm->bias, 0), norm->epsilon).permute(swap);
}

}  // namespace tenscope::detail
