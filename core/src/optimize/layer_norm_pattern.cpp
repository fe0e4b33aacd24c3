// (x - mean) / sqrt(variance + epsilon) along one axis, then perhaps a weight and a bias. RMS norm
// is the same without the mean and the bias.
#include <bit>

#include "optimize/patterns.hpp"
#include "tenscope/detail/ops/normalization.hpp"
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

// The x of x / sqrt(mean(y y) + epsilon), or of x times the inverse of that root, and the y.
std::optional<std::pair<Norm, Tensor>> as_divided_by_rms(const Rewriter& graph,
                                                         const ArithmeticMatch& found) {
  const auto by = [&](const Tensor& x,
                      const Tensor& divisor) -> std::optional<std::pair<Norm, Tensor>> {
    const auto root = graph.producer<ActivationOp>(divisor);
    if (!root || root.op->activation != Activation::sqrt) return std::nullopt;
    const auto sum = with_number(arithmetic_of(graph, root.inputs[0], Arithmetic::add));
    const std::optional<Mean> mean = sum ? as_mean(graph, sum->operand) : std::nullopt;
    if (!sum || !mean) return std::nullopt;
    const ArithmeticMatch square = arithmetic_of(graph, mean->of, Arithmetic::multiply);
    if (!square || !is_same(square.inputs[0], square.inputs[1])) return std::nullopt;
    return {{{x, mean->axis, sum->number}, square.inputs[0]}};
  };
  if (is(found, Arithmetic::divide)) return by(found.inputs[0], found.inputs[1]);
  for (size_t i = 0; is(found, Arithmetic::multiply) && i < 2; ++i) {
    const ArithmeticMatch inverse = arithmetic_of(graph, found.inputs[i], Arithmetic::divide);
    if (inverse && scalar_of(inverse.inputs[0]) == 1.0F)
      return by(found.inputs[1 - i], inverse.inputs[1]);
  }
  return std::nullopt;
}

std::optional<Norm> as_standardised(const Rewriter& graph, const ArithmeticMatch& found) {
  const auto divided = as_divided_by_rms(graph, found);
  if (!divided) return std::nullopt;
  const auto& [norm, squared] = *divided;
  const std::optional<Mean> centre = as_deviation(graph, norm.x);
  // Code that is written by hand often subtracts the mean twice.
  const std::optional<Mean> again = as_deviation(graph, squared);
  if (!centre || !again || !is_same(again->of, centre->of) || centre->axis != norm.axis ||
      again->axis != norm.axis) {
    return std::nullopt;
  }
  return Norm{centre->of, norm.axis, norm.epsilon};
}

std::optional<Norm> as_uncentred(const Rewriter& graph, const ArithmeticMatch& found) {
  const auto divided = as_divided_by_rms(graph, found);
  if (!divided || !is_same(divided->first.x, divided->second)) return std::nullopt;
  return divided->first;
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

template <class Apply>
Tensor along_its_axis(const Rewriter& graph, const GraphNode& node, Matcher matcher,
                      Apply normalize) {
  const std::optional<Norm> norm = matcher(graph, match<ArithmeticOp>(node));
  if (!norm || type_of(norm->x) != node.output()) return {};
  const Shape features{norm->x.size(norm->axis)};
  const auto row = [&](const Tensor& part, float fallback) {
    return part.defined() ? part.reshape(features) : filled_constant(features, fallback);
  };
  Order swap = row_major(norm->x.rank());
  std::swap(swap[norm->axis], swap[-1]);
  const Tensor x = graph.mapped(norm->x).permute(swap);
  return normalize(x, row(norm->weight, 1), row(norm->bias, 0), norm->epsilon).permute(swap);
}

}  // namespace

Tensor as_layer_norm(const Rewriter& graph, const GraphNode& node) {
  return along_its_axis(graph, node, kWhole,
                        [](const auto&... operands) { return layer_norm(operands...); });
}

Tensor as_rms_norm(const Rewriter& graph, const GraphNode& node) {
  return along_its_axis(graph, node,
                        perhaps_with<as_uncentred, Arithmetic::multiply, &Norm::weight>,
                        [](const Tensor& x, const Tensor& weight, const Tensor&, float epsilon) {
                          return apply(std::make_shared<RmsNormOp>(epsilon), {x, weight});
                        });
}

}  // namespace tenscope::detail
