// GELU, SiLU and hard-swish are each x times a gate: a function of a polynomial of x. Comparing
// polynomials finds them however the multiplications are grouped.
#include <array>
#include <numbers>

#include "optimize/patterns.hpp"

namespace tenscope::detail {
namespace {

constexpr int kDeepest = 6;

// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

// factor * x * (offset + gate(argument))
struct Gated {
  Activation result;
  double factor;
  float offset;
  Activation gate;
  Cubic argument;
};

constexpr double kTanhSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr Gated kGated[] = {
    {Activation::gelu, 0.5, 1, Activation::erf, {0, 1 / std::numbers::sqrt2}},
    {Activation::gelu_tanh, 0.5, 1, Activation::tanh, {0, kTanhSlope, 0, 0.044715 * kTanhSlope}},
    {Activation::silu, 1, 0, Activation::sigmoid, {0, 1}},
    {Activation::hard_swish, 1, 0, Activation::hard_sigmoid, {0, 1}},
    {Activation::hard_swish, 1.0 / 6, 0, Activation::relu6, {3, 1}},
};

std::optional<Cubic> product_of(const Cubic& a, const Cubic& b) {
  Cubic result{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (i + j < result.size()) {
        result[i + j] += a[i] * b[j];
      } else if (a[i] != 0 && b[j] != 0) {
        return std::nullopt;
      }
    }
  }
  return result;
}

std::optional<Cubic> as_cubic(const Rewriter& graph, const Tensor& value, const Tensor& x,
                              int depth) {
  if (is_same(value, x)) return Cubic{0, 1};
  if (const auto number = scalar_of(value)) return Cubic{*number};
  const ArithmeticMatch found = graph.producer<ArithmeticOp>(value);
  if (!found || depth == kDeepest) return std::nullopt;
  std::optional<Cubic> a = as_cubic(graph, found.inputs[0], x, depth + 1);
  const std::optional<Cubic> b = a ? as_cubic(graph, found.inputs[1], x, depth + 1) : std::nullopt;
  if (!a || !b) return std::nullopt;
  if (is(found, Arithmetic::multiply)) return product_of(*a, *b);
  if (is(found, Arithmetic::divide) && *b == Cubic{(*b)[0]}) return product_of(*a, {1 / (*b)[0]});
  if (!is(found, Arithmetic::add)) return std::nullopt;
  for (size_t i = 0; i < a->size(); ++i) (*a)[i] += (*b)[i];
  return a;
}

// A number times some tensors.
struct Factors {
  double number = 1;
  std::vector<Tensor> tensors;

  /// False if `found` is no product.
  bool add_operands(const Rewriter& graph, const ArithmeticMatch& found, int depth) {
    if (const auto scaling = as_scaling(found)) {
      number *= scaling->number;
      add(graph, scaling->operand, depth);
      return true;
    }
    if (!is(found, Arithmetic::multiply)) return false;
    for (const Tensor& operand : found.inputs) add(graph, operand, depth);
    return true;
  }

  void add(const Rewriter& graph, const Tensor& value, int depth) {
    const bool is_part = depth < 2 && graph.uses(value) == 1 &&
                         add_operands(graph, graph.producer<ArithmeticOp>(value), depth + 1);
    if (!is_part) tensors.push_back(value);
  }
};

Activation gated_activation(const Rewriter& graph, double factor, const Tensor& x,
                            const Tensor& other) {
  const WithNumber sum =
      with_number(arithmetic_of(graph, other, Arithmetic::add)).value_or(WithNumber{other, 0});
  const auto gate = graph.producer<ActivationOp>(sum.operand);
  for (const Gated& gated : kGated) {
    if (!gate || gate.op->activation != gated.gate || sum.number != gated.offset ||
        !is_about(factor, gated.factor)) {
      continue;
    }
    const std::optional<Cubic> argument = as_cubic(graph, gate.inputs[0], x, 0);
    if (argument && std::ranges::equal(*argument, gated.argument, is_about)) return gated.result;
  }
  return Activation::none;
}

}  // namespace

Tensor as_activation(const Rewriter& graph, const GraphNode& node) {
  Factors factors;
  if (!factors.add_operands(graph, match<ArithmeticOp>(node), 0)) return {};
  for (size_t i = 0; i < 2 && factors.tensors.size() == 2; ++i) {
    const Tensor& x = factors.tensors[i];
    const Activation kind = gated_activation(graph, factors.number, x, factors.tensors[1 - i]);
    if (kind != Activation::none && type_of(x) == node.output()) {
      return activate(kind, graph.mapped(x));
    }
  }
  return {};
}

}  // namespace tenscope::detail
