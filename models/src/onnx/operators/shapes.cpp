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
  return split_along(x, axis, sizes);
}

int64_t block_size(const NodeCall& call) {
  require_count("the shape of x", call[0].rank(), 4);
  return checked_size("blocksize", call.integer("blocksize"), 1);
}

bool is_depth_first(const NodeCall& call) { return call.choice("mode", {"DCR", "CRD"}) == "DCR"; }

// Both copy into channels-last, which is what the convolution after them takes.
Results depth_to_space(const NodeCall& call) {
  const int64_t b = block_size(call);
  const Shape& x = call[0].shape();
  const int64_t c = x[1] / (b * b);
  const Tensor blocks =
      is_depth_first(call)
          ? call[0].reshape({x[0], b, b, c, x[2], x[3]}).permute({0, 4, 1, 5, 2, 3})
          : call[0].reshape({x[0], c, b, b, x[2], x[3]}).permute({0, 4, 2, 5, 3, 1});
  return blocks.reshape({x[0], x[2] * b, x[3] * b, c}).permute({0, 3, 1, 2});
}

Results space_to_depth(const NodeCall& call) {
  const int64_t b = block_size(call);
  const Shape& x = call[0].shape();
  return call[0]
      .reshape({x[0], x[1], x[2] / b, b, x[3] / b, b})
      .permute(is_depth_first(call) ? Order{0, 2, 4, 3, 5, 1} : Order{0, 2, 4, 1, 3, 5})
      .flatten(3)
      .permute({0, 3, 1, 2});
}

Results center_crop_pad(const NodeCall& call) {
  Tensor x = call[0];
  const std::vector<int> axes = axes_or_all(call.integers("axes"), x.rank());
  const Integers sizes = call.known_integers(1);
  require_count("shape", sizes.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t excess = x.size(axes[i]) - checked_size("a size", sizes[i], 0);
    x = excess >= 0 ? x.slice(axes[i], excess / 2, excess / 2 + sizes[i])
                    : padded_along(x, axes[i], {-excess / 2, -excess + excess / 2}, 0);
  }
  return x;
}

using enum Operator::Takes;

constexpr Operator kShapeOperators[] = {
    {"CenterCropPad", center_crop_pad, 11, anything, 2, "axes"},
    {"Concat", concatenate, 4, anything, Operator::kMany, "axis"},
    {"DepthToSpace", depth_to_space, 1, anything, 1, "blocksize mode"},
    {"Expand", expand, 8, anything, 2},
    {"Flatten", flatten, 1, anything, 1, "axis"},
    {"Reshape", reshape, 5, anything, 2, "allowzero"},
    {"SpaceToDepth", space_to_depth, 1, anything, 1, "blocksize mode"},
    {"Split", split, 2, anything, 2, "axis split num_outputs", Operator::kMany},
    {"Squeeze", squeeze, 1, anything, 2, "axes"},
    {"Tile", tile, 6, anything, 2},
    {"Transpose", transpose, 1, anything, 1, "perm"},
    {"Unsqueeze", unsqueeze, 1, anything, 2, "axes"},
};

}  // namespace

std::span<const Operator> shape_operators() { return kShapeOperators; }

}  // namespace tenscope::detail::onnx
