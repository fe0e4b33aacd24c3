// Operators that pick elements by their positions.
#include <cmath>

#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

// As Python reads `start:end:step`.
Tensor sliced(const Tensor& x, int axis, int64_t start, int64_t end, int64_t step) {
  const int64_t size = x.size(axis);
  if (step == 0) refuse("a step is 0");
  if (size == 0) return x;
  const auto clamped = [&](int64_t index, int64_t least, int64_t most) {
    return std::clamp(index < 0 ? index + size : index, least, most);
  };
  step = std::clamp(step, -size, size);
  start = clamped(start, 0, step > 0 ? size : size - 1);
  end = step > 0 ? clamped(end, 0, size) : clamped(end, -1, size - 1);
  const int64_t span = std::max<int64_t>(step > 0 ? end - start : start - end, 0);
  const int64_t count = divide_up(span, std::abs(step));
  if (step == 1 || count <= 1) return count == size ? x : x.slice(axis, start, start + count);
  return gather(x, integer_table({count}, [=](int64_t i) { return start + i * step; }), axis);
}

Results slice(const NodeCall& call) {
  Tensor x = call[0];
  const Integers starts = call.known_integers(1);
  const Integers ends = call.known_integers(2);
  const Integers steps = call.has(4) ? call.known_integers(4) : Integers(starts.size(), 1);
  std::vector<int> axes = axes_or_all(call.list("axes", 3), x.rank());
  if (!call.has(3) && axes.size() > starts.size()) axes.resize(starts.size());
  require_count("starts", starts.size(), axes.size());
  require_count("ends", ends.size(), axes.size());
  require_count("steps", steps.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) x = sliced(x, axes[i], starts[i], ends[i], steps[i]);
  return x;
}

Results gather_along_axis(const NodeCall& call) {
  const Tensor& indices = call.indices(1);
  const int axis = call.axis(0);
  if (indices.rank() == 0 && is_known(indices)) return call[0].select(axis, call.known_integer(1));
  return gather(call[0], indices, axis);
}

// Where `indices` along an axis of `x` lie in its row-major elements. The look-up checks them.
Tensor offsets_along(const Tensor& x, int axis, const Tensor& indices, int64_t stride) {
  return gather(counting(x.size(axis), stride), indices, 0);
}

Results gather_elements(const NodeCall& call) {
  const Tensor& x = call[0];
  const Tensor& indices = call.indices(1);
  const int axis = call.axis(0);
  require_count("the shape of the indices", indices.rank(), x.rank());
  const Shape strides = dense_strides(x.shape(), row_major(x.rank()));
  Tensor offsets = offsets_along(x, axis, indices, strides[axis]);
  for (int other = 0; other < x.rank(); ++other) {
    const int64_t size = indices.size(other);
    if (other == axis) continue;
    if (size > x.size(other)) refuse("the indices are longer than the data along axis {}", other);
    if (size > 1) offsets = offsets + along_axis(counting(size, strides[other]), other, x.rank());
  }
  return gather(x.reshape({x.elements()}), offsets, 0);
}

Results gather_nd(const NodeCall& call) {
  const Tensor& x = call[0];
  const Tensor& indices = call.indices(1);
  const int64_t batch_axes = checked_size("batch_dims", call.integer("batch_dims", 0), 0);
  const int64_t end = batch_axes + checked_size("the length of an index", indices.size(-1), 1);
  const auto first = static_cast<int>(batch_axes);
  if (end > x.rank() || first >= indices.rank() ||
      sub_shape(x.shape(), 0, first) != sub_shape(indices.shape(), 0, first)) {
    refuse("indices {} do not suit data {}", to_string(indices.shape()), to_string(x.shape()));
  }
  const Shape indexed = sub_shape(x.shape(), 0, static_cast<int>(end));
  const Shape strides = dense_strides(indexed, row_major(indexed.rank()));
  Tensor rows;
  for (int axis = 0; axis < end; ++axis) {
    const Tensor term =
        axis < first ? along_axis(counting(x.size(axis), strides[axis]), axis, indices.rank() - 1)
                     : offsets_along(x, axis, indices.select(-1, axis - first), strides[axis]);
    rows = rows.defined() ? rows + term : term;
  }
  Shape table{indexed.elements()};
  for (int axis = indexed.rank(); axis < x.rank(); ++axis) table.push_back(x.size(axis));
  return gather(x.reshape(table), rows, 0);
}

Tensor padded_from_itself(const Tensor& x, int axis, int64_t before, int64_t after,
                          std::string_view mode) {
  const int64_t size = x.size(axis);
  if (before + after == 0) return x;
  if (size == 0) refuse("an empty axis cannot be padded with its own elements");
  const bool repeats_edge = mode == "edge";
  const int64_t period = mode == "wrap" ? size : std::max<int64_t>(2 * size - 2, 1);
  const auto source = [=](int64_t i) {
    if (repeats_edge) return std::clamp<int64_t>(i - before, 0, size - 1);
    const int64_t phase = ((i - before) % period + period) % period;
    return phase < size ? phase : period - phase;
  };
  return gather(x, integer_table({before + size + after}, source), axis);
}

double pad_value(const NodeCall& call) {
  if (!call.has(2)) return 0;
  if (call.typed(2, call[0].dtype()).dtype() == DType::f32) return call.known_real(2);
  const auto value = static_cast<double>(call.known_integer(2));
  if (std::abs(value) >= 0x1p53) refuse("a padding value beyond 2^53 is not supported");
  return value;
}

// Takes off as many elements as the negative pads say.
Tensor cropped(Tensor x, const Shape& before, const Shape& after) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t begin = std::max<int64_t>(-before[axis], 0);
    const int64_t end = x.size(axis) - std::max<int64_t>(-after[axis], 0);
    if (end < begin) refuse("the pads take more from axis {} than it has", axis);
    if (end - begin != x.size(axis)) x = x.slice(axis, begin, end);
  }
  return x;
}

Shape positive_part(Shape pads) {
  for (int axis = 0; axis < pads.rank(); ++axis) pads[axis] = std::max<int64_t>(pads[axis], 0);
  return pads;
}

Results pad_or_crop(const NodeCall& call) {
  Tensor x = call[0];
  const std::string_view mode = call.choice("mode", {"constant", "edge", "reflect", "wrap"});
  const std::vector<int> axes = axes_or_all(call.list("axes", 3), x.rank());
  const Integers pads = call.known_integers(1);
  require_count("pads", pads.size(), 2 * axes.size());
  Shape before(Integers(x.rank(), 0));
  Shape after = before;
  for (size_t i = 0; i < pads.size(); ++i) {
    (i < axes.size() ? before : after)[axes[i % axes.size()]] =
        checked_size("a pad", pads[i], INT32_MIN);
  }
  const Shape leading = positive_part(before);
  const Shape trailing = positive_part(after);
  if (mode == "constant") return cropped(pad(x, leading, trailing, pad_value(call)), before, after);
  x = cropped(x, before, after);
  for (const int axis : axes) x = padded_from_itself(x, axis, leading[axis], trailing[axis], mode);
  return x;
}

Results triangle(const NodeCall& call) {
  const Tensor& x = call[0];
  const Tensor diagonals = counting(x.size(-1)) - along_axis(counting(x.size(-2)), 0, 2);
  const Tensor k = call.has(1) ? call[1].reshape({}) : scalar_like(diagonals, 0);
  const Tensor kept = call.flag("upper", true) ? le(k, diagonals) : le(diagonals, k);
  return where(kept, x, scalar_like(x, 0));
}

Results cumulative_sum(const NodeCall& call) {
  Tensor x = call[0];
  const int axis = distinct_axes({call.known_integer(1)}, x.rank())[0];
  const int64_t size = x.size(axis);
  const auto in_order = [&](const Tensor& tensor) {
    return call.flag("reverse") ? sliced(tensor, axis, -1, -size - 1, -1) : tensor;
  };
  x = cumsum(in_order(x), axis);
  if (call.flag("exclusive")) x = padded_along(x, axis, {1, 0}, 0).slice(axis, 0, size);
  return in_order(x);
}

// The results are always sorted, which the standard allows.
Results top_k(const NodeCall& call) {
  const auto [values, indices] =
      topk(call[0], call.known_integer(1), {call.axis(-1), call.flag("largest", true)});
  return std::vector{values, indices};
}

using enum Operator::Takes;

constexpr Operator kIndexingOperators[] = {
    {"CumSum", cumulative_sum, 11, numbers, 2, "exclusive reverse"},
    {"Gather", gather_along_axis, 1, anything, 2, "axis"},
    {"GatherElements", gather_elements, 11, anything, 2, "axis"},
    {"GatherND", gather_nd, 11, anything, 2, "batch_dims"},
    {"Pad", pad_or_crop, 11, anything, 4, "mode"},
    {"Slice", slice, 10, anything, 5},
    {"TopK", top_k, 10, numbers, 2, "axis largest sorted", 2},
    {"Trilu", triangle, 11, anything, 2, "upper"},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kIndexingOperators; }

}  // namespace tenscope::detail::onnx
