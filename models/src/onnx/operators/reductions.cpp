// Reductions.
#include <limits>

#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Each of these keeps the axes, with size 1.
using Reducer = Tensor (*)(const Tensor&, const Shape& axes);

template <Fold kFold>
Tensor folded_along(const Tensor& x, const Shape& axes) {
  Tensor result = x;
  for (const int64_t axis : axes) result = folded(kFold, result, static_cast<int>(axis));
  return result;
}

Tensor total(const Tensor& x, const Shape& axes) {
  return is_floating(x.dtype()) ? sum(x, axes, true) : folded_along<Fold::sum>(x, axes);
}

Tensor largest(const Tensor& x, const Shape& axes) {
  return is_floating(x.dtype()) ? amax(x, axes, true) : folded_along<Fold::max>(x, axes);
}

Tensor average(const Tensor& x, const Shape& axes) {
  if (is_floating(x.dtype())) return mean(x, axes, true);
  const Tensor sums = total(x.to(DType::i64), axes);
  return (sums / (x.elements() / sums.elements())).to(x.dtype());
}

Tensor squares(const Tensor& x, const Shape& axes) { return total(x * x, axes); }
Tensor length(const Tensor& x, const Shape& axes) { return sqrt(squares(x, axes)); }
Tensor log_sum(const Tensor& x, const Shape& axes) {
  return evaluate(Function::log, total(x, axes));
}

Tensor magnitudes(const Tensor& x, const Shape& axes) {
  return total(binary_op(Arithmetic::leaky_relu, x, scalar_like(x, -1)), axes);
}

// Around the largest element, as far as that is finite.
Tensor log_sum_exp(const Tensor& x, const Shape& axes) {
  constexpr float kFinite = std::numeric_limits<float>::max();
  const Tensor top = clamp(largest(x, axes), -kFinite, kFinite);
  return log_sum(evaluate(Function::exp, x - top), axes) + top;
}

// `of_nothing` is the result over an empty axis.
Tensor reduced(const NodeCall& call, Reducer reducer, float of_nothing) {
  const Tensor& x = call[0];
  std::optional<Integers> given = call.list("axes", 1);
  if (given && given->empty()) given.reset();
  if (x.rank() == 0 || (!given && call.flag("noop_with_empty_axes"))) {
    return reducer(x.reshape({x.elements(), 1}), {1}).reshape(x.shape());
  }
  const std::vector<int> named = axes_or_all(given, x.rank());
  Shape axes;
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool reduces = std::ranges::count(named, axis) != 0;
    if (reduces) axes.push_back(axis);
    if (!reduces || call.flag("keepdims", true)) shape.push_back(reduces ? 1 : x.size(axis));
  }
  if (x.elements() == 0) return scalar_like(x, of_nothing).expand(shape);
  return reducer(x, axes).reshape(shape);
}

template <Reducer kReducer, int kOfNothing = 0>
Results reduction(const NodeCall& call) {
  return reduced(call, kReducer, kOfNothing);
}

template <Reducer kReducer>
Results reduce_upwards(const NodeCall& call) {
  return reduced(call, kReducer, call[0].dtype() == DType::boolean ? 0 : -kInfinity);
}

Results reduce_min(const NodeCall& call) {
  return reduced(call, folded_along<Fold::min>, kInfinity);
}
Results reduce_mean(const NodeCall& call) {
  return reduced(call, average, std::numeric_limits<float>::quiet_NaN());
}

template <Fold kFirst, Fold kLast>
Results place_of_extreme(const NodeCall& call) {
  const int axis = call.axis(0);
  const Tensor places = folded(call.flag("select_last_index") ? kLast : kFirst, call[0], axis);
  return call.flag("keepdims", true) ? places : places.select(axis, 0);
}

template <Reducer kReducer>
Results global_pool(const NodeCall& call) {
  const int rank = call[0].rank();
  if (rank < 3) refuse("x is {}, and has no spatial axis", to_string(call[0].shape()));
  return kReducer(call[0], sub_shape(row_major(rank), 2, rank));
}

Results global_lp_pool(const NodeCall& call) {
  const auto p = static_cast<float>(checked_size("p", call.integer("p", 2), 1));
  const NodeCall powers(call.node(), call.opset(), {pow(evaluate(Function::abs, call[0]), p)});
  return pow(global_pool<total>(powers).values[0].tensor, 1 / p);
}

using enum Operator::Takes;
constexpr std::string_view kReduceAttributes = "axes keepdims noop_with_empty_axes";

constexpr Operator kReductionOperators[] = {
    {"ArgMax", place_of_extreme<Fold::arg_max, Fold::last_arg_max>, 1, numbers, 1,
     "axis keepdims select_last_index"},
    {"ArgMin", place_of_extreme<Fold::arg_min, Fold::last_arg_min>, 1, numbers, 1,
     "axis keepdims select_last_index"},
    {"GlobalAveragePool", global_pool<average>, 1, floats},
    {"GlobalLpPool", spelled<global_lp_pool>, 2, floats, 1, "p"},
    {"GlobalMaxPool", global_pool<largest>, 1, floats},
    {"ReduceL1", spelled<reduction<magnitudes>>, 1, numbers, 2, kReduceAttributes},
    {"ReduceL2", spelled<reduction<length>>, 1, floats, 2, kReduceAttributes},
    {"ReduceLogSum", spelled<reduce_upwards<log_sum>>, 1, floats, 2, kReduceAttributes},
    {"ReduceLogSumExp", spelled<reduce_upwards<log_sum_exp>>, 1, floats, 2, kReduceAttributes},
    {"ReduceMax", reduce_upwards<largest>, 1, anything, 2, kReduceAttributes},
    {"ReduceMean", reduce_mean, 1, numbers, 2, kReduceAttributes},
    {"ReduceMin", reduce_min, 1, anything, 2, kReduceAttributes},
    {"ReduceProd", reduction<folded_along<Fold::product>, 1>, 1, numbers, 2, kReduceAttributes},
    {"ReduceSum", reduction<total>, 1, numbers, 2, kReduceAttributes},
    {"ReduceSumSquare", spelled<reduction<squares>>, 1, numbers, 2, kReduceAttributes},
};

}  // namespace

std::span<const Operator> reducing_operators() { return kReductionOperators; }

}  // namespace tenscope::detail::onnx
