// How a tensor's elements lie in memory.
#pragma once

#include <optional>

#include "tenscope/detail/dtype.hpp"
#include "tenscope/tensor.hpp"

namespace tenscope::detail {

constexpr int64_t divide_up(int64_t value, int64_t step) { return (value + step - 1) / step; }
constexpr int64_t round_up(int64_t value, int64_t step) { return divide_up(value, step) * step; }

/// Axes from the outermost in memory to the innermost.
using Order = Shape;

Order row_major(int rank);
/// Of [batch, channels, ...].
Order channels_last(int rank = 4);

/// A tensor's shape and strides, or those of one that is only imagined.
struct StridedShape {
  StridedShape(const Tensor& tensor) : shape(tensor.shape()), strides(tensor.strides()) {}
  StridedShape(const Shape& sizes, const Shape& steps) : shape(sizes), strides(steps) {}
  const Shape& shape;
  const Shape& strides;
};

Shape dense_strides(const Shape& shape, const Order& order);
/// Whether the elements fill a block of memory in `order`. Axes of size 1 may lie anywhere.
bool is_dense(StridedShape tensor, const Order& order);
/// The order of the strides, in which the tensor is dense if it is in any. Row-major if it repeats.
Order order_of(StridedShape tensor);
/// The same order, but with `axis` innermost.
Order with_axis_inside(const Order& order, int axis);
/// Whether [batch, channels, ...] is nearer to channels-last than to row-major.
bool has_channels_inside(StridedShape tensor);
/// The strides that show the same elements in `shape`, if any do.
std::optional<Shape> reshaped_strides(StridedShape tensor, const Shape& shape);
/// The bytes that reading the tensor touches: an element that is repeated counts once.
int64_t distinct_bytes(const Tensor& tensor);

/// `axis` counted from the front. Throws, naming `op`, if `shape` has no such axis.
int checked_axis(std::string_view op, int64_t axis, const Shape& shape);
/// The shape that both broadcast to. Throws, naming `op`, if there is none.
Shape broadcast_shape(std::string_view op, const Shape& a, const Shape& b);
/// Axes [begin, end) of `shape`.
Shape sub_shape(const Shape& shape, int begin, int end);
/// Size `i` of the result is size `axes[i]` of `shape`.
Shape permute(const Shape& shape, const Order& axes);

}  // namespace tenscope::detail
