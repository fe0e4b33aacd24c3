#include "cuda/chooser/expected.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tenscope::detail::cuda {
namespace {

using HostInputs = std::span<const PeriodicOperand>;

double linear_at(HostInputs in, Shape index) {
  const int64_t column = index[-1];
  double sum = in[ProductOp::kBias][{column}] + in[ProductOp::kResidual][index];
  for (index[-1] = 0; index[-1] < in[0].shape[-1]; ++index[-1]) {
    sum += in[0][index] * in[1][{column, index[-1]}];
  }
  return sum;
}

double matmul_at(HostInputs in, const Shape& index) {
  Shape a = index;
  Shape b = index;
  double sum = 0;
  for (int64_t k = 0; k < in[0].shape[-1]; ++k) {
    a[-1] = b[-2] = k;
    sum += in[0][a] * in[1][b];
  }
  return sum;
}

bool holds_pixel(const Shape& images, int64_t y, int64_t x) {
  return y >= 0 && y < images[2] && x >= 0 && x < images[3];
}

double convolution_at(const Conv2dOptions& options, HostInputs in, const Shape& index) {
  const Shape& weight = in[1].shape;
  const int64_t first_channel = index[1] / (weight[0] / options.groups) * weight[1];
  double sum = in[ProductOp::kBias][{index[1]}] + in[ProductOp::kResidual][index];
  for (int64_t tap = 0; tap < weight[2] * weight[3]; ++tap) {
    const int64_t i = tap / weight[3];
    const int64_t j = tap % weight[3];
    const int64_t y =
        index[2] * options.stride.height - options.padding.height + i * options.dilation.height;
    const int64_t x =
        index[3] * options.stride.width - options.padding.width + j * options.dilation.width;
    if (!holds_pixel(in[0].shape, y, x)) continue;
    for (int64_t c = 0; c < weight[1]; ++c) {
      sum += in[0][{index[0], first_channel + c, y, x}] * in[1][{index[1], c, i, j}];
    }
  }
  return sum;
}

double transposed_at(const ConvTranspose2dOptions& options, HostInputs in, const Shape& index) {
  const Shape& weight = in[1].shape;
  const int64_t channels = weight[0] / options.groups;
  const int64_t first_channel = index[1] / weight[1] * channels;
  double sum = in[ConvTranspose2dOp::kBias][{index[1]}];
  for (int64_t tap = 0; tap < weight[2] * weight[3]; ++tap) {
    const int64_t i = tap / weight[3];
    const int64_t j = tap % weight[3];
    const auto y = std::div(index[2] + options.padding.height - i * options.dilation.height,
                            options.stride.height);
    const auto x = std::div(index[3] + options.padding.width - j * options.dilation.width,
                            options.stride.width);
    if (y.rem != 0 || x.rem != 0 || !holds_pixel(in[0].shape, y.quot, x.quot)) continue;
    for (int64_t c = first_channel; c < first_channel + channels; ++c) {
      sum += in[0][{index[0], c, y.quot, x.quot}] * in[1][{c, index[1] % weight[1], i, j}];
    }
  }
  return sum;
}

double attention_at(const AttentionOp& op, HostInputs in, const Shape& index) {
  const int64_t depth = in[AttentionOp::kQ].shape[3];
  const auto at = [&](size_t operand, int64_t row, int64_t column) {
    return operand < in.size() ? in[operand][{index[0], index[1], row, column}] : 0;
  };
  std::vector<double> scores(in[AttentionOp::kK].shape[2]);
  for (int64_t key = 0; key < std::ssize(scores); ++key) {
    double dot = 0;
    for (int64_t d = 0; d < depth; ++d) {
      dot += at(AttentionOp::kQ, index[2], d) * at(AttentionOp::kK, key, d);
    }
    scores[key] = dot * op.scale_for(depth) + at(AttentionOp::kMask, index[2], key);
  }
  const double largest = std::ranges::max(scores);
  double total = 0;
  double sum = 0;
  for (int64_t key = 0; key < std::ssize(scores); ++key) {
    const double weight = std::exp(scores[key] - largest);
    total += weight;
    sum += weight * at(AttentionOp::kV, key, index[3]);
  }
  return sum / total;
}

// The two GELUs differ by less than a 16-bit trial can tell, but not an f32 one.
double activated_in_double(Activation activation, double x) {
  if (activation == Activation::relu) return std::max(x, 0.0);
  if (activation == Activation::gelu) return x * std::erfc(-x / std::numbers::sqrt2) / 2;
  if (activation != Activation::gelu_tanh) return x;
  return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
}

}  // namespace

double PeriodicOperand::operator[](const Shape& index) const {
  if (values.empty()) return 0;
  int64_t position = offset;
  for (int axis = -shape.rank(); axis < 0; ++axis) {
    if (shape[axis] > 1) position += index[axis] * strides[axis];
  }
  return values[position % std::ssize(values)];
}

bool has_expected_values(const Op& op) {
  const std::type_info& type = typeid(op);
  return type == typeid(LinearOp) || type == typeid(Conv2dOp) || type == typeid(MatmulOp) ||
         type == typeid(ConvTranspose2dOp) || type == typeid(AttentionOp);
}

double expected_value(const Op& op, HostInputs inputs, const Shape& index) {
  if (const auto* linear = dynamic_cast<const LinearOp*>(&op)) {
    return activated_in_double(linear->activation, linear_at(inputs, index));
  }
  if (const auto* conv = dynamic_cast<const Conv2dOp*>(&op)) {
    return activated_in_double(conv->activation, convolution_at(conv->options, inputs, index));
  }
  if (const auto* transposed = dynamic_cast<const ConvTranspose2dOp*>(&op)) {
    return transposed_at(transposed->options, inputs, index);
  }
  if (const auto* attention = dynamic_cast<const AttentionOp*>(&op)) {
    return attention_at(*attention, inputs, index);
  }
  return matmul_at(inputs, index);
}

}  // namespace tenscope::detail::cuda
