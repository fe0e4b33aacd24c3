// Convolution and transposed convolution.
#include "onnx/eight_bit.hpp"
#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"
#include "onnx/window.hpp"

namespace tenscope::detail::onnx {
namespace {

Integers kernel_of_weight(const NodeCall& call) {
  const Tensor& weight = is_floating(call[0].dtype()) ? call.typed(1, DType::f32) : call[1];
  if (weight.rank() < 3 || weight.rank() > (is_floating(call[0].dtype()) ? 5 : 4)) {
    refuse("the weight is {}, but convolutions have up to 3 dimensions, and those of integers 2",
           to_string(weight.shape()));
  }
  Integers kernel(weight.shape().begin() + kFirstSpatialAxis, weight.shape().end());
  if (call.integers("kernel_shape").value_or(kernel) != kernel) {
    refuse("kernel_shape is not that of the weight, which is {}", to_string(weight.shape()));
  }
  return kernel;
}

Tensor bias_of(const NodeCall& call) { return call.has(2) ? call.typed(2, DType::f32) : Tensor(); }

Conv2dOptions conv_options(const NodeCall& call, const Windows& windows) {
  return {both(windows, &Window::stride), both(windows, &Window::before),
          both(windows, &Window::dilation), call.integer("group", 1)};
}

// The frames that each window spans go side by side within each group's channels, and so do the
// weight's. That leaves a 2-D convolution of each frame of the result.
Tensor with_frames_joined(const Tensor& x, const Window& window, int64_t groups) {
  const Shape& in = x.shape();
  const Tensor frames =
      padded_along(x, 2, {window.before, std::max<int64_t>(window.overhang(), 0)}, 0)
          .permute(channels_last(5));
  std::vector<Tensor> taps;
  taps.reserve(window.kernel);
  for (int64_t tap = 0; tap < window.kernel; ++tap) {
    const int64_t first = tap * window.dilation;
    taps.push_back(
        sliced(frames, 1, first, first + (window.outputs - 1) * window.stride + 1, window.stride)
            .reshape({in[0], window.outputs, in[3], in[4], groups, in[1] / groups}));
  }
  return (taps.size() == 1 ? taps[0] : concat(taps, 5)).flatten(4).permute({0, 4, 1, 2, 3});
}

Results convolution(const NodeCall& call) {
  constexpr int64_t kMostFrames = 1024;
  Windows windows = windows_of(call, call[0].shape(), kernel_of_weight(call));
  Tensor x = call[0];
  Tensor weight = call[1];
  if (windows.size() == 3) {
    if (windows[0].kernel > kMostFrames) refuse("a window spans at most {} frames", kMostFrames);
    x = with_frames_joined(x, windows[0], checked_size("group", call.integer("group", 1), 1));
    weight = weight.transpose(1, 2).reshape(
        {weight.size(0), weight.size(1) * weight.size(2), weight.size(3), weight.size(4)});
    windows[0] = {.size = x.size(2), .outputs = x.size(2)};
  }
  x = padded_unevenly(x, windows, Padding::any, 0);
  return from_image(
      conv2d(as_image(x), as_image(weight), bias_of(call), conv_options(call, windows)), x.shape());
}

Results integer_convolution(const NodeCall& call) {
  Windows windows = windows_of(call, call[0].shape(), kernel_of_weight(call));
  const Tensor zero = as_unsigned(zero_point_of(call, 2, call[0].dtype())).reshape({});
  // The padding is the zero point, which may be known only as the model runs.
  Windows same = windows;
  const Tensor ones = scalar_like(zero, 1).expand(call[0].shape());
  const Tensor inside = padded_unevenly(ones, same, Padding::any, 0);
  Tensor x = padded_unevenly(as_unsigned(call[0]), windows, Padding::any, 0);
  if (x.shape() != call[0].shape()) x = where(inside.to(DType::boolean), x, zero);
  return from_image(
      integer_sums(as_image(x), as_image(call[1]), zero, zero_point_of(call, 3, call[1].dtype()),
                   conv_options(call, windows)),
      x.shape());
}

// Here the padding is cut from the result. `after` has output_padding taken off, so it may be
// negative. A result that is asked to be longer than the windows reach grows at its end.
Windows transposed_windows(const NodeCall& call) {
  Windows windows = declared_windows(call, call[0].shape(), kernel_of_weight(call));
  const Integers extra = sizes_in(call, "output_padding", windows.size(), 0);
  const Integers shape = sizes_in(call, "output_shape", windows.size(), 1);
  const bool has_shape = call.integers("output_shape").has_value();
  const std::string_view auto_pad = auto_pad_of(call);
  for (size_t i = 0; i < windows.size(); ++i) {
    Window& window = windows[i];
    const int64_t covered = (window.size - 1) * window.stride + window.reach();
    window.outputs = covered + extra[i] - window.before - window.after;
    if (has_shape || auto_pad.starts_with("SAME")) {
      window.outputs = has_shape ? shape[i] : window.size * window.stride;
      const int64_t total = std::max<int64_t>(covered + extra[i] - window.outputs, 0);
      window.before = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    }
    checked_size("a size of the result", window.outputs, 1);
    window.after = covered - window.before - window.outputs;
  }
  return windows;
}

// y has each channel once for each of the window's frames. Adds those up where they land.
Tensor with_frames_spread(const Tensor& y, const Window& window) {
  const Shape& in = y.shape();
  const int64_t channels = in[1] / window.kernel;
  const Tensor taps = y.reshape({in[0], channels, window.kernel, in[2], in[3], in[4]});
  const int64_t covered = (in[2] - 1) * window.stride + window.reach();
  const Shape whole{in[0], channels, covered, in[3], in[4]};
  Tensor frames;
  if (window.kernel == window.stride && window.dilation == 1) {
    frames = taps.transpose(2, 3).reshape(whole);
  } else {
    const Tensor places =
        along_axis(counting(window.kernel, window.dilation), 0, 2) + counting(in[2], window.stride);
    const Order frames_first{2, 0, 1, 3, 4};
    frames =
        scattered(filled_constant({}, 0).expand(permute(whole, frames_first)), places,
                  taps.permute({2, 3, 0, 1, 4, 5}), whole.elements() / covered, Arithmetic::add)
            .permute({1, 2, 0, 3, 4});
  }
  return padded_along(frames, 2, {0, std::max<int64_t>(-window.after, 0)}, 0)
      .slice(2, window.before, window.before + window.outputs);
}

Results transposed_convolution(const NodeCall& call) {
  const Windows wanted = transposed_windows(call);
  // The op cuts both ends alike, and gives a little back at the far end, which `after` now holds.
  // What it cannot cut is sliced off.
  Windows windows = wanted;
  for (Window& window : windows) {
    const int64_t given_back = window.before - window.after;
    if (given_back < 0 || given_back >= std::max(window.stride, window.dilation)) {
      window.before = std::clamp<int64_t>(window.after, 0, window.before);
    }
    window.after = std::max<int64_t>(window.before - window.after, 0);
  }
  const ConvTranspose2dOptions options{
      both(windows, &Window::stride), both(windows, &Window::before), both(windows, &Window::after),
      both(windows, &Window::dilation), call.integer("group", 1)};
  const bool has_frames = windows.size() == 3;
  const Shape& w = call[1].shape();
  const Tensor weight =
      has_frames ? call[1].reshape({w[0], w[1] * w[2], w[3], w[4]}) : as_image(call[1]);
  Tensor y = from_image(
      conv_transpose2d(as_image(call[0]), weight, has_frames ? Tensor() : bias_of(call), options),
      call[0].shape());
  for (size_t i = has_frames ? 1 : 0; i < windows.size(); ++i) {
    const int axis = kFirstSpatialAxis + static_cast<int>(i);
    const int64_t first = wanted[i].before - windows[i].before;
    if (y.size(axis) != wanted[i].outputs) y = y.slice(axis, first, first + wanted[i].outputs);
  }
  if (!has_frames) return y;
  y = with_frames_spread(y, wanted[0]);
  return call.has(2) ? y + along_axis(bias_of(call), 1, 5) : y;
}

using enum Operator::Takes;

constexpr Operator kConvolutionOperators[] = {
    {"Conv", convolution, 1, floats, 3, kConvAttributes},
    {"ConvInteger", integer_convolution, 10, integers, 4, kConvAttributes},
    {"ConvTranspose", transposed_convolution, 1, floats, 3,
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides"},
};

}  // namespace

std::span<const Operator> convolution_operators() { return kConvolutionOperators; }

}  // namespace tenscope::detail::onnx
