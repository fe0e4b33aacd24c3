// Each op in double precision, straight from its definition. It shares no code with the kernels.
// The names match tenscope/ops.hpp, so that one generic lambda can be run on both.
#pragma once

#include <vector>

#include "tenscope/ops.hpp"

namespace tenscope::testing::reference {

/// Every index of `shape`, in row-major order.
template <class Visit>
void for_each_index(const Shape& shape, Visit visit) {
  Shape index = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) index[axis] = 0;
  for (int64_t left = shape.elements(); left > 0; --left) {
    visit(index);
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      if (++index[axis] < shape[axis]) break;
      index[axis] = 0;
    }
  }
}

/// Row-major values. Its views are copies.
class Array {
 public:
  /// An operand that is left out.
  Array() = default;
  Array(double scalar) : values{scalar} {}
  explicit Array(const Shape& shape, double value = 0)
      : values(shape.elements(), value), shape_(shape) {}
  static Array of(const Tensor& tensor);

  const Shape& shape() const { return shape_; }
  /// `index` broadcasts: it may have more axes, and any value along an axis of size 1.
  double at(const Shape& index) const { return values[position(index)]; }
  double& at(const Shape& index) { return values[position(index)]; }

  /// No size is inferred.
  Array reshape(const Shape& shape) const;
  Array permute(const Shape& axes) const;
  Array transpose(int axis_a, int axis_b) const;
  Array slice(int axis, int64_t begin, int64_t end) const;
  Array expand(const Shape& shape) const;
  Array contiguous() const { return *this; }
  /// The nearest values that the type holds; integers round towards zero. None may overflow.
  Array to(DType dtype) const;

  std::vector<double> values;

 private:
  size_t position(const Shape& index) const;
  Shape shape_;
};

template <class Function>
Array tabulate(const Shape& shape, Function function) {
  Array result(shape);
  auto next = result.values.begin();
  for_each_index(shape, [&](const Shape& index) { *next++ = function(index); });
  return result;
}

template <class Function>
Array each(Array x, Function function) {
  for (double& value : x.values) value = function(value);
  return x;
}

inline Shape broadcast(const Shape& a, const Shape& b) {
  Shape shape = a.rank() > b.rank() ? a : b;
  for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
    shape[axis] = a[axis] == 1 ? b[axis] : a[axis];
  }
  return shape;
}

template <class Function>
Array zip(const Array& a, const Array& b, Function function) {
  return tabulate(broadcast(a.shape(), b.shape()),
                  [&](const Shape& index) { return function(a.at(index), b.at(index)); });
}

struct BatchNormArrays {
  Array weight, bias, mean, variance;
};

Array matmul(const Array& a, const Array& b);
Array linear(const Array& x, const Array& weight, const Array& bias = {});
Array conv2d(const Array& x, const Array& weight, const Array& bias = {},
             const Conv2dOptions& options = {});
Array conv_transpose2d(const Array& x, const Array& weight, const Array& bias = {},
                       const ConvTranspose2dOptions& options = {});
Array batch_norm(const Array& x, const BatchNormArrays& norm, float epsilon = 1e-5F);
Array layer_norm(const Array& x, const Array& weight, const Array& bias, float epsilon = 1e-5F);
Array relu(const Array& x);
Array gelu(const Array& x);
Array softmax(const Array& x, int axis = -1);
Array attention(const Array& q, const Array& k, const Array& v);
Array max_pool2d(const Array& x, const Pool2dOptions& options);
Array avg_pool2d(const Array& x, const Pool2dOptions& options);
Array sum(const Array& x, const Shape& axes = {}, bool keep_axes = false);
Array mean(const Array& x, const Shape& axes = {}, bool keep_axes = false);
Array amax(const Array& x, const Shape& axes = {}, bool keep_axes = false);
Array concat(const std::vector<Array>& parts, int axis);

Array operator+(const Array& a, const Array& b);
Array operator-(const Array& a, const Array& b);
Array operator*(const Array& a, const Array& b);
Array operator/(const Array& a, const Array& b);

}  // namespace tenscope::testing::reference
