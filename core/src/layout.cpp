#include "tenscope/detail/layout.hpp"

#include <fmt/format.h>

#include "tenscope/error.hpp"

namespace tenscope::detail {

Order row_major(int rank) {
  Order order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  return order;
}

Order channels_last(int rank) {
  Order order = row_major(rank);
  for (int axis = 1; axis + 1 < rank; ++axis) std::swap(order[axis], order[axis + 1]);
  return order;
}

Shape dense_strides(const Shape& shape, const Order& order) {
  Shape strides = shape;
  int64_t stride = 1;
  for (int i = shape.rank() - 1; i >= 0; --i) {
    const auto axis = static_cast<int>(order[i]);
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

bool is_dense(StridedShape tensor, const Order& order) {
  const Shape dense = dense_strides(tensor.shape, order);
  for (int axis = 0; axis < tensor.shape.rank(); ++axis) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != dense[axis]) {
      return tensor.shape.elements() == 0;
    }
  }
  return true;
}

Order order_of(StridedShape tensor) {
  if (is_dense(tensor, row_major(tensor.shape.rank()))) return row_major(tensor.shape.rank());
  Order order = row_major(tensor.shape.rank());
  const auto stride = [&](int i) { return tensor.strides[static_cast<int>(order[i])]; };
  for (int i = 1; i < order.rank(); ++i) {
    for (int j = i; j > 0 && stride(j - 1) < stride(j); --j) std::swap(order[j - 1], order[j]);
  }
  const auto repeats = [&](int64_t axis) {
    return tensor.strides[static_cast<int>(axis)] == 0 && tensor.shape[static_cast<int>(axis)] > 1;
  };
  return std::ranges::any_of(order, repeats) ? row_major(order.rank()) : order;
}

Order with_axis_inside(const Order& order, int axis) {
  Order result;
  for (const int64_t other : order) {
    if (other != axis) result.push_back(other);
  }
  result.push_back(axis);
  return result;
}

bool has_channels_inside(StridedShape tensor) {
  return tensor.shape[1] > 1 && tensor.strides[1] == 1;
}

std::optional<Shape> reshaped_strides(StridedShape tensor, const Shape& shape) {
  Shape strides = dense_strides(shape, row_major(shape.rank()));
  if (is_dense(tensor, row_major(tensor.shape.rank()))) return strides;
  // From the innermost axis out, each new axis takes its size from a run of evenly spaced elements.
  // A run grows by the next old axis, which must continue the spacing unless the run is used up.
  int old_axis = tensor.shape.rank() - 1;
  int64_t run = 1;
  int64_t spacing = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    for (; run % shape[axis] != 0; --old_axis) {
      if (tensor.shape[old_axis] == 1) continue;
      if (run == 1) spacing = tensor.strides[old_axis];
      if (tensor.strides[old_axis] != run * spacing) return std::nullopt;
      run *= tensor.shape[old_axis];
    }
    strides[axis] = spacing;
    spacing *= shape[axis];
    run /= shape[axis];
  }
  return strides;
}

int64_t distinct_bytes(const Tensor& tensor) {
  int64_t bytes = size_in_bytes(tensor.dtype());
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.strides()[axis] != 0) bytes *= tensor.shape()[axis];
  }
  return bytes;
}

int checked_axis(std::string_view op, int64_t axis, const Shape& shape) {
  if (axis < -shape.rank() || axis >= shape.rank()) {
    throw InvalidInput(fmt::format("{}: shape {} has no axis {}", op, to_string(shape), axis));
  }
  return static_cast<int>(axis < 0 ? axis + shape.rank() : axis);
}

Shape broadcast_shape(std::string_view op, const Shape& a, const Shape& b) {
  Shape result = a.rank() >= b.rank() ? a : b;
  for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
    if (a[axis] != b[axis] && a[axis] != 1 && b[axis] != 1) {
      throw InvalidInput(
          fmt::format("{}: shapes {} and {} do not broadcast", op, to_string(a), to_string(b)));
    }
    result[axis] = a[axis] == 1 ? b[axis] : a[axis];
  }
  return result;
}

Shape sub_shape(const Shape& shape, int begin, int end) {
  return Shape(std::span(shape.begin() + begin, shape.begin() + end));
}

Shape permute(const Shape& shape, const Order& axes) {
  Shape result;
  for (const int64_t axis : axes) result.push_back(shape[static_cast<int>(axis)]);
  return result;
}

}  // namespace tenscope::detail
