// The runtime's ops as short functions, and constants, for spelling out the standard's operators.
#pragma once

#include <functional>
#include <vector>

#include "tenscope/detail/builtin_ops.hpp"
#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/indexing_ops.hpp"

namespace tenscope::detail::onnx {

Tensor activated(Activation activation, const Tensor& x);
Tensor combined(Arithmetic arithmetic, const Tensor& a, const Tensor& b);
Tensor compared(Comparison comparison, const Tensor& a, const Tensor& b);
Tensor chosen(const Tensor& condition, const Tensor& yes, const Tensor& no);
Tensor gathered(const Tensor& table, const Tensor& indices, int axis);
Tensor logical_not(const Tensor& x);
Tensor is_nan(const Tensor& x);
/// A linear layer if `b` is a constant matrix.
Tensor matrix_product(const Tensor& a, const Tensor& b);
/// Adds `before` and `after` elements of `value` along each axis.
Tensor padded(const Tensor& x, const Shape& before, const Shape& after, double value);
/// The same along one axis.
Tensor padded_along(const Tensor& x, int axis, std::pair<int64_t, int64_t> counts, double value);

// Views that add nothing to a graph when they change nothing.
Tensor reshaped(const Tensor& x, const Shape& shape);
Tensor permuted(const Tensor& x, const Order& axes);
Tensor expanded(const Tensor& x, const Shape& shape);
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

/// Whether it is a constant that takes little time to compute.
bool is_known(const Tensor& tensor);
/// The elements of such a constant.
std::vector<int64_t> integers_of(const Tensor& constant);
/// The value of a known float constant that has one element.
std::optional<float> scalar_of(const Tensor& tensor);
/// The tensor, computed now if it is a constant whose recipe has grown long. Left alone, a chain of
/// constants would take quadratic time, and one that uses each link twice exponential time.
Tensor with_short_recipe(const Tensor& tensor);

/// Whether a number from a file is `exact`, as far as exporters round it.
bool is_about(double value, double exact);

}  // namespace tenscope::detail::onnx
