// Reductions, and the normalisations that are built on them.
#include <limits>

#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Each of these keeps the axes, with size 1.
using Reducer = Tensor (*)(const Tensor&, const Shape& axes);

Tensor average(const Tensor& x, const Shape& axes) { return mean(x, axes, true); }
Tensor largest(const Tensor& x, const Shape& axes) { return amax(x, axes, true); }
Tensor smallest(const Tensor& x, const Shape& axes) { return largest(x * -1.0F, axes) * -1.0F; }

Tensor total(const Tensor& x, const Shape& axes) {
  if (x.dtype() == DType::f32) return sum(x, axes, true);
  Tensor result = x;
  for (const int64_t given : axes) {
    const auto axis = static_cast<int>(given);
    result = cumsum(result, axis);
    result = result.slice(axis, x.size(axis) - 1, x.size(axis));
  }
  return result;
}

Tensor length(const Tensor& x, const Shape& axes) { return sqrt(total(x * x, axes)); }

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

Results reduce_sum(const NodeCall& call) { return reduced(call, total, 0); }
Results reduce_l2(const NodeCall& call) { return reduced(call, length, 0); }
Results reduce_max(const NodeCall& call) { return reduced(call, largest, -kInfinity); }
Results reduce_min(const NodeCall& call) { return reduced(call, smallest, kInfinity); }
Results reduce_mean(const NodeCall& call) {
  return reduced(call, average, std::numeric_limits<float>::quiet_NaN());
}

template <Reducer kReducer>
Results global_pool(const NodeCall& call) {
  const int rank = call[0].rank();
  if (rank < 3) refuse("x is {}, and has no spatial axis", to_string(call[0].shape()));
  return kReducer(call[0], sub_shape(row_major(rank), 2, rank));
}

// The axes from `axis` on become one.
Tensor merged_from(const Tensor& x, int axis) { return axis == x.rank() - 1 ? x : x.flatten(axis); }

Results soft_maximum(const NodeCall& call) {
  const Tensor& x = call[0];
  if (call.opset() >= 13) return softmax(x, call.axis(-1));
  return softmax(merged_from(x, call.axis(1))).reshape(x.shape());
}

Results batch_normalization(const NodeCall& call) {
  if (call.flag("training_mode")) {
    refuse("training mode is not supported; export the model after calling eval()");
  }
  const auto input = [&](size_t index) { return call.typed(index, DType::f32); };
  return batch_norm(call[0], {input(1), input(2), input(3), input(4)}, call.real("epsilon", 1e-5F));
}

Tensor layer_normalized(const NodeCall& call, int axis, float epsilon) {
  const Tensor& x = call[0];
  const Shape features = sub_shape(x.shape(), axis, x.rank());
  const Shape row{features.elements()};
  const Tensor& weight = call.typed(1, DType::f32);
  const Tensor bias = call.has(2) ? call.typed(2, DType::f32) : filled_constant(features, 0);
  const auto normalized = [&](const Tensor& scale, const Tensor& shift) {
    const auto as_row = [&](const Tensor& part) { return part.expand(features).reshape(row); };
    return layer_norm(merged_from(x, axis), as_row(scale), as_row(shift), epsilon)
        .reshape(x.shape());
  };
  if (std::max(weight.rank(), bias.rank()) <= features.rank()) return normalized(weight, bias);
  return normalized(filled_constant(features, 1), filled_constant(features, 0)) *
             weight.expand(x.shape()) +
         bias.expand(x.shape());
}

Results layer_normalization(const NodeCall& call) {
  if (supported_type(call.integer("stash_type", 1)) != DType::f32) {
    refuse("stash_type {} is not supported", type_name(call.integer("stash_type")));
  }
  const Tensor& x = call[0];
  const int axis = call.axis(-1);
  const float epsilon = call.real("epsilon", 1e-5F);
  const Tensor y = layer_normalized(call, axis, epsilon);
  if (call.output_count() == 1) return y;
  const Shape axes = sub_shape(row_major(x.rank()), axis, x.rank());
  const Tensor centre = average(x, axes);
  const Tensor deviation = x - centre;
  const Tensor variance = average(deviation * deviation, axes);
  return std::vector{y, centre, 1.0F / sqrt(variance + epsilon)};
}

using enum Operator::Takes;
constexpr std::string_view kReduceAttributes = "axes keepdims noop_with_empty_axes";

constexpr Operator kReductionOperators[] = {
    {"BatchNormalization", batch_normalization, 7, floats, 5, "epsilon momentum training_mode"},
    {"GlobalAveragePool", global_pool<average>, 1, floats},
    {"GlobalMaxPool", global_pool<largest>, 1, floats},
    {"LayerNormalization", layer_normalization, 11, floats, 3, "axis epsilon stash_type", 3},
    {"ReduceL2", reduce_l2, 1, floats, 2, kReduceAttributes},
    {"ReduceMax", reduce_max, 1, floats, 2, kReduceAttributes},
    {"ReduceMean", reduce_mean, 1, floats, 2, kReduceAttributes},
    {"ReduceMin", reduce_min, 1, floats, 2, kReduceAttributes},
    {"ReduceSum", reduce_sum, 1, numbers, 2, kReduceAttributes},
    {"Softmax", soft_maximum, 1, floats, 1, "axis"},
};

}  // namespace

std::span<const Operator> reducing_operators() { return kReductionOperators; }

}  // namespace tenscope::detail::onnx
