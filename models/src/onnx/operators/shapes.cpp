// Operators that rearrange, join and divide tensors. Most are views.
#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

Results reshape(const NodeCall& call) {
  const Tensor& x = call[0];
  Shape shape(call.known_integers(1));
  for (int axis = 0; axis < shape.rank() && !call.flag("allowzero"); ++axis) {
    if (shape[axis] == 0) shape[axis] = x.size(axis);
  }
  const Tensor result = x.reshape(shape);
  return result.shape() == x.shape() ? x : result;
}

Results flatten(const NodeCall& call) {
  const Shape& shape = call[0].shape();
  const int axis = call.integer("axis", 1) == shape.rank() ? shape.rank() : call.axis(1);
  return call[0].reshape(
      {sub_shape(shape, 0, axis).elements(), sub_shape(shape, axis, shape.rank()).elements()});
}

Results squeeze(const NodeCall& call) {
  const Tensor& x = call[0];
  const std::optional<Integers> given = call.list("axes", 1);
  const std::vector<int> axes = axes_or_all(given, x.rank());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool named = std::ranges::count(axes, axis) != 0;
    if (named && x.size(axis) == 1) continue;
    if (named && given) refuse("axis {} of {} is not of size 1", axis, to_string(x.shape()));
    shape.push_back(x.size(axis));
  }
  return x.reshape(shape);
}

Results unsqueeze(const NodeCall& call) {
  const Tensor& x = call[0];
  const std::optional<Integers> given = call.list("axes", 1);
  if (!given) refuse("the axes are missing");
  const int rank = x.rank() + Shape(*given).rank();
  const std::vector<int> axes = distinct_axes(*given, rank);
  Shape shape;
  for (int axis = 0, old_axis = 0; axis < rank; ++axis) {
    shape.push_back(std::ranges::count(axes, axis) != 0 ? 1 : x.size(old_axis++));
  }
  return x.reshape(shape);
}

Results transpose(const NodeCall& call) {
  Integers reversed;
  for (int axis = call[0].rank(); axis-- > 0;) reversed.push_back(axis);
  return call[0].permute(Shape(call.integers("perm").value_or(reversed)));
}

Results expand(const NodeCall& call) {
  const Shape target(call.known_integers(1));
  return call[0].expand(broadcast_shape("expand", call[0].shape(), target));
}

Results tile(const NodeCall& call) {
  Tensor x = call[0];
  const Integers repeats = call.known_integers(1);
  require_count("repeats", repeats.size(), x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (checked_size("a repeat", repeats[axis], 0) == 1) continue;
    Shape shape = x.shape();
    const int64_t outer = sub_shape(shape, 0, axis).elements();
    const int64_t inner = sub_shape(shape, axis, x.rank()).elements();
    shape[axis] = Shape{shape[axis], repeats[axis]}.elements();
    x = x.reshape({outer, 1, inner}).expand({outer, repeats[axis], inner}).reshape(shape);
  }
  return x;
}

Results concatenate(const NodeCall& call) {
  const int axis = call.axis();
  std::vector<Tensor> parts;
  parts.reserve(call.input_count());
  for (size_t i = 0; i < call.input_count(); ++i) parts.push_back(call[i]);
  return parts.size() == 1 ? parts[0] : concat(parts, axis);
}

Integers even_parts(const NodeCall& call, int64_t size) {
  const auto count = static_cast<int64_t>(call.output_count());
  if (call.integer("num_outputs", count) != count) refuse("num_outputs is not the node's count");
  Integers sizes(count, divide_up(size, count));
  sizes.back() = size - sizes[0] * (count - 1);
  return sizes;
}

Results split(const NodeCall& call) {
  const Tensor& x = call[0];
  const int axis = call.axis(0);
  const std::optional<Integers> given = call.list("split", 1);
  const Integers sizes = given ? *given : even_parts(call, x.size(axis));
  require_count("split", sizes.size(), call.output_count());
  std::vector<Tensor> parts;
  int64_t begin = 0;
  for (const int64_t size : sizes) {
    parts.push_back(x.slice(axis, begin, begin + checked_size("a part's size", size, 0)));
    begin += size;
  }
  if (begin != x.size(axis)) refuse("the parts add up to {}, not to {}", begin, x.size(axis));
  return parts;
}

using enum Operator::Takes;

constexpr Operator kShapeOperators[] = {
    {"Concat", concatenate, 4, anything, Operator::kMany, "axis"},
    {"Expand", expand, 8, anything, 2},
    {"Flatten", flatten, 1, anything, 1, "axis"},
    {"Reshape", reshape, 5, anything, 2, "allowzero"},
    {"Split", split, 2, anything, 2, "axis split num_outputs", Operator::kMany},
    {"Squeeze", squeeze, 1, anything, 2, "axes"},
    {"Tile", tile, 6, anything, 2},
    {"Transpose", transpose, 1, anything, 1, "perm"},
    {"Unsqueeze", unsqueeze, 1, anything, 2, "axes"},
};

}  // namespace

std::span<const Operator> shape_operators() { return kShapeOperators; }

}  // namespace tenscope::detail::onnx
