// softmax(scale * q k^T + mask) v. Nothing between the two products may be used elsewhere, or the
// first would be computed and counted twice.
#include <cmath>

#include "optimize/patterns.hpp"
#include "tenscope/detail/ops/matrix.hpp"
#include "tenscope/detail/ops/normalization.hpp"
#include "tenscope/detail/ops/view.hpp"

namespace tenscope::detail {
namespace {

constexpr int kLongestChain = 6;

bool is_zero(const Tensor& tensor) {
  return is_known(tensor) &&
         std::ranges::all_of(tensor.to_vector(), [](float value) { return value == 0; });
}

// The p of where(isnan(p), 0, p), in which isnan(p) is (p == p) == false.
Tensor without_nan_guard(const Rewriter& graph, const Tensor& value) {
  const auto equality = [&](const Tensor& result) {
    const auto found = graph.producer<CompareOp>(result);
    return found && found.op->relation == Relation::equal && graph.uses(result) == 1 ? found.inputs
                                                                                     : Inputs{};
  };
  const auto select = graph.producer<WhereOp>(value);
  if (!select || scalar_of(select.inputs[1]) != 0.0F) return {};
  const Tensor& p = select.inputs[2];
  const Inputs negation = equality(select.inputs[0]);
  if (negation.empty() || !is_zero(negation[1])) return {};
  const Inputs test = equality(negation[0]);
  const bool guards = !test.empty() && is_same(test[0], p) && is_same(test[1], p);
  return guards && graph.uses(p) == 3 ? p : Tensor();
}

// Takes multiplications by a number off `value`, and puts them into `scale`.
Tensor without_scalings(const Rewriter& graph, Tensor value, double& scale) {
  for (int depth = 0; depth < kLongestChain && graph.uses(value) == 1; ++depth) {
    const auto scaling = as_scaling(graph.producer<ArithmeticOp>(value));
    if (!scaling || scaling->operand.shape() != value.shape()) break;
    scale *= scaling->number;
    value = scaling->operand;
  }
  return value;
}

// The same for q or k, which may be scaled before it is split into heads. Gives a new value.
Tensor map_unscaled(const Rewriter& graph, const Tensor& old, double& scale, int depth = 0) {
  const Tensor value = without_scalings(graph, old, scale);
  const auto view = graph.producer<ViewOp>(value);
  if (!view || depth == kLongestChain || graph.uses(value) != 1) return graph.mapped(value);
  return view.op->of(map_unscaled(graph, view.inputs[0], scale, depth + 1));
}

struct Scores {
  /// q and the transpose of k.
  Inputs operands;
  double scale = 1;
  /// A new value, or nothing.
  Tensor mask;
};

std::optional<Scores> as_scaled_product(const Rewriter& graph, const Tensor& value) {
  Scores scores;
  const Tensor product = without_scalings(graph, value, scores.scale);
  const auto found = graph.producer<MatmulOp>(product);
  if (!found || graph.uses(product) != 1) return std::nullopt;
  scores.operands = found.inputs;
  return scores;
}

std::optional<Scores> as_scores(const Rewriter& graph, const Tensor& value) {
  // A score is lost when it is added to this or less, so adding is the same as replacing.
  constexpr float kSwallows = -1e30F;
  if (graph.uses(value) != 1) return std::nullopt;
  const auto unmasked = [&](const Tensor& operand) {
    return operand.shape() == value.shape() ? as_scaled_product(graph, operand) : std::nullopt;
  };
  const ArithmeticMatch sum = arithmetic_of(graph, value, Arithmetic::add);
  for (size_t i = 0; sum && i < 2; ++i) {
    if (std::optional<Scores> scores = unmasked(sum.inputs[i])) {
      if (!is_zero(sum.inputs[1 - i])) scores->mask = graph.mapped(sum.inputs[1 - i]);
      return scores;
    }
  }
  const auto select = graph.producer<WhereOp>(value);
  for (const size_t kept : {1, 2}) {
    if (!select || !(scalar_of(select.inputs[3 - kept]).value_or(0) <= kSwallows)) continue;
    if (std::optional<Scores> scores = unmasked(select.inputs[kept])) {
      const auto part = [&](size_t i) {
        return i == kept ? filled_constant({}, 0) : select.inputs[i];
      };
      scores->mask = where(graph.mapped(select.inputs[0]), part(1), part(2));
      return scores;
    }
  }
  return as_scaled_product(graph, value);
}

Tensor with_four_axes(const Tensor& x) {
  Shape shape;
  while (shape.rank() < 4 - x.rank()) shape.push_back(1);
  for (const int64_t size : x.shape()) shape.push_back(size);
  return x.reshape(shape);
}

}  // namespace

Tensor as_attention(const Rewriter& graph, const GraphNode& node) {
  const int rank = node.output().shape.rank();
  if (!match<MatmulOp>(node) || node.output().dtype != DType::f32 || rank > 4 ||
      graph.uses(node.inputs[0]) != 1)
    return {};
  const Tensor guarded = without_nan_guard(graph, node.inputs[0]);
  const auto weights = graph.producer<SoftmaxOp>(guarded.defined() ? guarded : node.inputs[0]);
  if (!weights || weights.op->axis != rank - 1) return {};
  std::optional<Scores> scores = as_scores(graph, weights.inputs[0]);
  const Tensor& v = node.inputs[1];
  if (!scores || v.rank() != rank || scores->operands[1].rank() != rank) return {};
  // Attention would read a copy of a caller's tensor, where the product follows its changes.
  const auto is_callers = [](const Tensor& x) { return is_constant(x) && !is_immutable(x); };
  if (std::ranges::any_of(scores->operands, is_callers) || is_callers(v)) return {};
  const Tensor q = map_unscaled(graph, scores->operands[0], scores->scale);
  const Tensor k = map_unscaled(graph, scores->operands[1], scores->scale).transpose(-1, -2);
  if (!(scores->scale > 1e-30 && scores->scale < 1e30) || q.rank() != rank) return {};

  return masked_attention(with_four_axes(q), with_four_axes(k), with_four_axes(graph.mapped(v)),
                          scores->mask, {static_cast<float>(scores->scale), guarded.defined()})
      .reshape(node.output().shape);
}

}  // namespace tenscope::detail
