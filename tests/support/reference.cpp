#include "support/reference.hpp"

#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>

namespace tenscope::testing::reference {
namespace {

constexpr double kLowest = -std::numeric_limits<double>::infinity();

double larger(double a, double b) { return std::isnan(a) || a > b ? a : b; }

double square_root(double value) { return std::sqrt(value); }

Shape without(const Shape& shape, const Shape& axes) {
  Shape rest;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const auto names_it = [&](int64_t given) { return (given - axis) % shape.rank() == 0; };
    if (std::ranges::none_of(axes, names_it)) rest.push_back(shape[axis]);
  }
  return rest;
}

Shape all_axes(int rank) {
  Shape axes;
  while (axes.rank() < rank) axes.push_back(axes.rank());
  return axes;
}

template <class Join>
Array reduce(const Array& x, Shape axes, bool keep_axes, double start, Join join) {
  if (axes.rank() == 0) axes = all_axes(x.shape().rank());
  Shape shape = x.shape();
  for (const int64_t axis : axes) shape[static_cast<int>(axis)] = 1;
  Array result(shape, start);
  for_each_index(x.shape(), [&](const Shape& i) { result.at(i) = join(result.at(i), x.at(i)); });
  return keep_axes ? result : result.reshape(without(shape, axes));
}

// [batch, y, x, channel, window row, window column]: what each window covers.
Array windows(const Array& x, Size2d size, const Conv2dOptions& options, double padding) {
  const Shape& in = x.shape();
  const auto count = [&](int64_t length, int64_t Size2d::*side) {
    const int64_t last = options.dilation.*side * (size.*side - 1);
    return (length + 2 * options.padding.*side - last - 1) / options.stride.*side + 1;
  };
  const auto place = [&](int64_t window, int64_t tap, int64_t Size2d::*side) {
    return window * options.stride.*side + tap * options.dilation.*side - options.padding.*side;
  };
  const int64_t rows = count(in[2], &Size2d::height);
  const int64_t columns = count(in[3], &Size2d::width);
  return tabulate({in[0], rows, columns, in[1], size.height, size.width}, [&](const Shape& i) {
    const int64_t row = place(i[1], i[4], &Size2d::height);
    const int64_t column = place(i[2], i[5], &Size2d::width);
    if (row < 0 || row >= in[2] || column < 0 || column >= in[3]) return padding;
    return x.values[((i[0] * in[1] + i[3]) * in[2] + row) * in[3] + column];
  });
}

Array pool_windows(const Array& x, const Pool2dOptions& options, double padding) {
  return windows(x, options.window, {options.stride.value_or(options.window), options.padding},
                 padding);
}

Array channels_first(const Array& x) { return x.permute({0, 3, 1, 2}); }

// `digits` binary digits, and fewer below 2^`least_exponent`; ties go to even.
double rounded(double value, int digits, int least_exponent) {
  if (value == 0 || !std::isfinite(value)) return value;
  const int last_digit = std::max(std::ilogb(value), least_exponent) - digits + 1;
  return std::ldexp(std::nearbyint(std::ldexp(value, -last_digit)), last_digit);
}

}  // namespace

Array Array::of(const Tensor& tensor) {
  Array array(tensor.shape());
  std::ranges::copy(tensor.to_vector(), array.values.begin());
  return array;
}

size_t Array::position(const Shape& index) const {
  int64_t flat = 0;
  for (int axis = -shape_.rank(); axis < 0; ++axis) {
    flat = flat * shape_[axis] + (shape_[axis] == 1 ? 0 : index[axis]);
  }
  return flat;
}

Array Array::reshape(const Shape& shape) const {
  Array result = *this;
  result.shape_ = shape;
  return result;
}

Array Array::permute(const Shape& axes) const {
  Shape shape;
  for (const int64_t axis : axes) shape.push_back(shape_[static_cast<int>(axis)]);
  return tabulate(shape, [&](const Shape& index) {
    Shape source = index;
    for (int i = 0; i < axes.rank(); ++i) source[static_cast<int>(axes[i])] = index[i];
    return at(source);
  });
}

Array Array::transpose(int axis_a, int axis_b) const {
  Shape axes = all_axes(shape_.rank());
  std::swap(axes[axis_a], axes[axis_b]);
  return permute(axes);
}

Array Array::slice(int axis, int64_t begin, int64_t end) const {
  Shape shape = shape_;
  shape[axis] = end - begin;
  return tabulate(shape, [&](Shape index) {
    index[axis] += begin;
    return at(index);
  });
}

Array Array::expand(const Shape& shape) const {
  return tabulate(shape, [&](const Shape& index) { return at(index); });
}

Array Array::to(DType dtype) const {
  return each(*this, [=](double value) -> double {
    if (dtype == DType::f32) return rounded(value, 24, -126);
    if (dtype == DType::f16) return rounded(value, 11, -14);
    if (dtype == DType::bf16) return rounded(value, 8, -126);
    if (dtype == DType::boolean) return value != 0 ? 1 : 0;
    return std::isnan(value) ? 0 : std::trunc(value);
  });
}

Array matmul(const Array& a, const Array& b) {
  if (a.shape().rank() == 1) {
    return sum(matmul(a.reshape({1, a.shape()[0]}), b), {b.shape().rank() == 1 ? -1 : -2});
  }
  if (b.shape().rank() == 1) return sum(a * b, {-1});
  const int64_t depth = a.shape()[-1];
  Shape shape = broadcast(without(a.shape(), {-2, -1}), without(b.shape(), {-2, -1}));
  shape.push_back(a.shape()[-2]);
  shape.push_back(b.shape()[-1]);
  Array left = a;
  Array right = b.transpose(-1, -2);
  return tabulate(shape, [&](Shape index) {
    const int64_t column = std::exchange(index[-1], 0);
    const double* row = &left.at(index);
    index[-2] = column;
    return std::inner_product(row, row + depth, &right.at(index), 0.0);
  });
}

Array linear(const Array& x, const Array& weight, const Array& bias) {
  const Array product = matmul(x, weight.transpose(0, 1));
  return bias.values.empty() ? product : product + bias;
}

Array conv2d(const Array& x, const Array& weight, const Array& bias, const Conv2dOptions& options) {
  const Shape& w = weight.shape();
  if (options.groups > 1) {
    const int64_t outputs = w[0] / options.groups;
    std::vector<Array> parts;
    parts.reserve(options.groups);
    for (int64_t group = 0; group < options.groups; ++group) {
      parts.push_back(conv2d(x.slice(1, group * w[1], (group + 1) * w[1]),
                             weight.slice(0, group * outputs, (group + 1) * outputs), {},
                             {options.stride, options.padding, options.dilation}));
    }
    return bias.values.empty() ? concat(parts, 1) : concat(parts, 1) + bias.reshape({w[0], 1, 1});
  }
  const Array patches = windows(x, {w[2], w[3]}, options, 0);
  const Shape& p = patches.shape();
  const int64_t depth = w[1] * w[2] * w[3];
  return channels_first(
      linear(patches.reshape({p[0], p[1], p[2], depth}), weight.reshape({w[0], depth}), bias));
}

// Each element of x adds a scaled copy of its windows to the result.
Array conv_transpose2d(const Array& x, const Array& weight, const Array& bias,
                       const ConvTranspose2dOptions& options) {
  const Shape& in = x.shape();
  const Shape& w = weight.shape();
  const auto place = [&](int64_t pixel, int64_t tap, int64_t Size2d::*side) {
    return pixel * options.stride.*side + tap * options.dilation.*side - options.padding.*side;
  };
  const auto size = [&](int axis, int64_t Size2d::*side) {
    return place(in[axis] - 1, w[axis] - 1, side) + 1 - options.padding.*side +
           options.output_padding.*side;
  };
  const Shape out{in[0], w[1] * options.groups, size(2, &Size2d::height), size(3, &Size2d::width)};
  Array result(out);
  for_each_index(in, [&](const Shape& i) {
    const double value = x.at(i);
    const int64_t first_channel = i[1] / (in[1] / options.groups) * w[1];
    auto factor = weight.values.begin() + i[1] * w[1] * w[2] * w[3];
    for_each_index({w[1], w[2], w[3]}, [&](const Shape& tap) {
      const int64_t row = place(i[2], tap[1], &Size2d::height);
      const int64_t column = place(i[3], tap[2], &Size2d::width);
      const double term = value * *factor++;
      if (row < 0 || row >= out[2] || column < 0 || column >= out[3]) return;
      result.at({i[0], first_channel + tap[0], row, column}) += term;
    });
  });
  return bias.values.empty() ? result : result + bias.reshape({out[1], 1, 1});
}

Array batch_norm(const Array& x, const BatchNormArrays& norm, float epsilon) {
  const Array standard =
      (x.transpose(1, -1) - norm.mean) / each(norm.variance + epsilon, square_root);
  return (standard * norm.weight + norm.bias).transpose(1, -1);
}

Array layer_norm(const Array& x, const Array& weight, const Array& bias, float epsilon) {
  const Array centred = x - mean(x, {-1}, true);
  return centred / each(mean(centred * centred, {-1}, true) + epsilon, square_root) * weight + bias;
}

Array relu(const Array& x) { return zip(x, 0.0, larger); }

Array gelu(const Array& x) {
  return each(x, [](double value) { return value * std::erfc(-value / std::sqrt(2.0)) / 2; });
}

Array softmax(const Array& x, int axis) {
  const Array powers = each(x - amax(x, {axis}, true), [](double v) { return std::exp(v); });
  return powers / sum(powers, {axis}, true);
}

Array attention(const Array& q, const Array& k, const Array& v) {
  const double scale = std::sqrt(static_cast<double>(q.shape()[-1]));
  return matmul(softmax(matmul(q, k.transpose(-1, -2)) / scale), v);
}

Array max_pool2d(const Array& x, const Pool2dOptions& options) {
  return channels_first(amax(pool_windows(x, options, kLowest), {4, 5}));
}

Array avg_pool2d(const Array& x, const Pool2dOptions& options) {
  return channels_first(mean(pool_windows(x, options, 0), {4, 5}));
}

Array sum(const Array& x, const Shape& axes, bool keep_axes) {
  return reduce(x, axes, keep_axes, 0, std::plus{});
}

Array mean(const Array& x, const Shape& axes, bool keep_axes) {
  const Array total = sum(x, axes, keep_axes);
  return total / (static_cast<double>(x.values.size()) / static_cast<double>(total.values.size()));
}

Array amax(const Array& x, const Shape& axes, bool keep_axes) {
  return reduce(x, axes, keep_axes, kLowest, larger);
}

Array concat(const std::vector<Array>& parts, int axis) {
  Shape shape = parts[0].shape();
  for (size_t i = 1; i < parts.size(); ++i) shape[axis] += parts[i].shape()[axis];
  return tabulate(shape, [&](Shape index) {
    auto part = parts.begin();
    for (; index[axis] >= part->shape()[axis]; ++part) index[axis] -= part->shape()[axis];
    return part->at(index);
  });
}

Array operator+(const Array& a, const Array& b) { return zip(a, b, std::plus{}); }
Array operator-(const Array& a, const Array& b) { return zip(a, b, std::minus{}); }
Array operator*(const Array& a, const Array& b) { return zip(a, b, std::multiplies{}); }
Array operator/(const Array& a, const Array& b) { return zip(a, b, std::divides{}); }

}  // namespace tenscope::testing::reference
