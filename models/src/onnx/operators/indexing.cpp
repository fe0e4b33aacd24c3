// Operators that pick elements by their positions.
#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

Results slice(const NodeCall& call) {
  Tensor x = call[0];
  const Integers starts = call.required_list("starts", 1);
  const Integers ends = call.required_list("ends", 2);
  const Integers steps = call.has(4) ? call.known_integers(4) : Integers(starts.size(), 1);
  std::vector<int> axes = axes_or_all(call.list("axes", 3), x.rank());
  if (!call.list("axes", 3) && axes.size() > starts.size()) axes.resize(starts.size());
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
Tensor offsets_along(const Tensor& x, int axis, const Tensor& indices, int64_t stride,
                     DType dtype = DType::i64) {
  return gather(counting(x.size(axis), stride).to(dtype), indices, 0);
}

// The same for indices that each stand in place of their own position along `axis`.
Tensor element_offsets(const Tensor& x, int axis, const Tensor& indices, DType dtype = DType::i64) {
  require_count("the shape of the indices", indices.rank(), x.rank());
  const Shape strides = dense_strides(x.shape(), row_major(x.rank()));
  Tensor offsets = offsets_along(x, axis, indices, strides[axis], dtype);
  for (int other = 0; other < x.rank(); ++other) {
    const int64_t size = indices.size(other);
    if (other == axis) continue;
    if (size > x.size(other)) refuse("the indices are longer than the data along axis {}", other);
    if (size > 1)
      offsets = offsets + along_axis(counting(size, strides[other]).to(dtype), other, x.rank());
  }
  return offsets;
}

Results gather_elements(const NodeCall& call) {
  const DType dtype = call[0].elements() <= INT32_MAX ? DType::i32 : DType::i64;
  return gather(call[0].flatten(), element_offsets(call[0], call.axis(0), call.indices(1), dtype),
                0);
}

// The data as a table of the slices that the indices name, and their rows in it.
struct Slices {
  Shape table;
  Tensor rows;
};

Slices named_slices(const NodeCall& call) {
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
  return {table, rows};
}

Results gather_nd(const NodeCall& call) {
  const Slices slices = named_slices(call);
  return gather(call[0].reshape(slices.table), slices.rows, 0);
}

std::optional<Arithmetic> scatter_reduction(const NodeCall& call) {
  const std::string_view name = call.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (name == "none") return std::nullopt;
  if (name == "add" || name == "mul") return name == "add" ? Arithmetic::add : Arithmetic::multiply;
  return name == "max" ? Arithmetic::maximum : Arithmetic::minimum;
}

Results scatter_elements(const NodeCall& call) {
  const Tensor& indices = call.indices(1);
  if (call[2].shape() != indices.shape())
    refuse("the updates do not have the shape of the indices");
  return scattered(call[0], element_offsets(call[0], call.axis(0), indices), call[2], 1,
                   scatter_reduction(call));
}

Results scatter_nd(const NodeCall& call) {
  const Slices slices = named_slices(call);
  const int64_t width = sub_shape(slices.table, 1, slices.table.rank()).elements();
  require_count("the tensor of updates", call[2].elements(), slices.rows.elements() * width);
  return scattered(call[0], slices.rows, call[2], width, scatter_reduction(call));
}

Results tensor_scatter(const NodeCall& call) {
  const Tensor& cache = call[0];
  const int axis = call.axis(-2);
  const Shape tokens = sub_shape(call[1].shape(), 0, std::min(axis + 1, call[1].rank()));
  Tensor places = counting(call[1].size(axis));
  if (call.has(2)) places = places + along_axis(call.typed(2, DType::i64), 0, axis + 1);
  if (call.choice("mode", {"linear", "circular"}) == "circular") {
    places = binary_op(Arithmetic::remainder, places, integer_constant({}, {cache.size(axis)}));
  }
  return scattered_along(cache, places.expand(tokens), call[1]);
}

Results one_hot(const NodeCall& call) {
  const int64_t depth = checked_size("depth", call.known_integer(1), 1);
  const int axis = distinct_axes({call.integer("axis", -1)}, call[0].rank() + 1)[0];
  require_count("values", call[2].elements(), 2);
  const Tensor values = call[2].flatten();
  Tensor indices = unsqueezed(call[0].to(DType::i64), axis);
  if (call.opset() >= 11) indices = where(lt(indices, 0), indices + depth, indices);
  const DType narrow = depth < INT32_MAX ? DType::i32 : DType::i64;
  return where(eq(clamp(indices, -1, depth).to(narrow),
                  along_axis(counting(depth), axis, indices.rank()).to(narrow)),
               values.select(0, 1), values.select(0, 0));
}

Results reverse_sequences(const NodeCall& call) {
  const Tensor& x = call[0];
  const std::vector<int> axes =
      distinct_axes({call.integer("time_axis", 0), call.integer("batch_axis", 1)}, x.rank());
  const Tensor times = along_axis(counting(x.size(axes[0])), axes[0], x.rank());
  const Tensor lengths = along_axis(call.typed(1, DType::i64), axes[1], x.rank());
  const Tensor sources = where(lt(times, lengths), lengths - 1 - times, times);
  return gather(x.flatten(), element_offsets(x, axes[0], sources.expand(x.shape())), 0);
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
  const int64_t k = call.has(1) ? call.known_integer(1) : call.integer("k");
  const auto [values, indices] = topk(call[0], k, {call.axis(-1), call.flag("largest", true)});
  return std::vector{values, indices};
}

using enum Operator::Takes;

constexpr Operator kIndexingOperators[] = {
    {"CumSum", cumulative_sum, 11, numbers, 2, "exclusive reverse"},
    {"Gather", gather_along_axis, 1, anything, 2, "axis"},
    {"GatherElements", spelled<gather_elements>, 11, anything, 2, "axis"},
    {"GatherND", spelled<gather_nd>, 11, anything, 2, "batch_dims"},
    {"OneHot", spelled<one_hot>, 9, numbers, 3, "axis"},
    {"ReverseSequence", spelled<reverse_sequences>, 10, anything, 2, "batch_axis time_axis"},
    {"Scatter", spelled<scatter_elements>, 9, anything, 3, "axis"},
    {"ScatterElements", spelled<scatter_elements>, 11, anything, 3, "axis reduction"},
    {"ScatterND", spelled<scatter_nd>, 11, anything, 3, "reduction"},
    {"Slice", spelled<slice>, 1, anything, 5, "axes ends starts"},
    {"TensorScatter", spelled<tensor_scatter>, 11, anything, 3, "axis mode"},
    {"TopK", top_k, 1, numbers, 2, "axis k largest sorted", 2},
    {"Trilu", spelled<triangle>, 11, anything, 2, "upper"},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kIndexingOperators; }

}  // namespace tenscope::detail::onnx
