// Constants and small functions for spelling out the standard's operators.
#pragma once

#include <functional>
#include <vector>

#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/ops/elementwise.hpp"
#include "tenscope/detail/ops/reduction.hpp"
#include "tenscope/ops.hpp"

namespace tenscope::detail::onnx {

Tensor logical_not(const Tensor& x);
Tensor is_nan(const Tensor& x);
/// A linear layer if `b` is a constant matrix.
Tensor matrix_product(const Tensor& a, const Tensor& b);
/// `pad` along one axis.
Tensor padded_along(const Tensor& x, int axis, std::pair<int64_t, int64_t> counts, double value);

/// With a new axis of size 1, which is `axis` of the result.
Tensor unsqueezed(const Tensor& x, int64_t axis);
/// As Python reads `start:end:step`.
Tensor sliced(const Tensor& x, int axis, int64_t start, int64_t end, int64_t step);
/// Joined along a new axis.
Tensor stacked(std::vector<Tensor> parts, int64_t axis);
std::vector<Tensor> split_along(const Tensor& x, int axis, const std::vector<int64_t>& sizes);
/// The axis stays, with size 1.
Tensor folded(Fold fold, const Tensor& x, int axis);
/// Unlike `Tensor::to`, it wraps an integer that the type cannot hold.
Tensor cast_to(DType dtype, const Tensor& x);
/// `x` with `updates` at the row-major `offsets`, which lie within it. Each takes `width` elements.
Tensor scattered(const Tensor& x, const Tensor& offsets, const Tensor& updates, int64_t width = 1,
                 std::optional<Arithmetic> combine = {});

/// `cache` with `update` written at `places`, whose shape is the update's up to the axis that they
/// count along. A place outside the cache is an error when it runs.
Tensor scattered_along(const Tensor& cache, const Tensor& places, const Tensor& update);

/// A vector, shaped to broadcast along `axis` of a tensor that has `rank` axes.
Tensor along_axis(const Tensor& vector, int axis, int rank);

/// A small number as a constant of x's type.
Tensor scalar_like(const Tensor& x, float value);
Tensor integer_constant(const Shape& shape, std::vector<int64_t> values);
/// A constant whose row-major elements are computed on demand.
Tensor integer_table(const Shape& shape, std::function<int64_t(int64_t)> element);
Tensor real_table(const Shape& shape, std::function<double(int64_t)> element);
/// 0, step, 2 step and so on.
Tensor counting(int64_t count, int64_t step = 1);

/// The elements of a constant that `is_known`.
std::vector<int64_t> integers_of(const Tensor& constant);
/// The tensor, computed now if it is a constant whose expression has grown long. Left alone, a long
/// chain would overflow the stack, and one that uses each link twice take exponential time.
Tensor with_short_expression(const Tensor& tensor);

}  // namespace tenscope::detail::onnx
