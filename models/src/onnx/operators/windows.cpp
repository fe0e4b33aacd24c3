// Convolution, transposed convolution and pooling.
#include <limits>
#include <utility>

#include "onnx/eight_bit.hpp"
#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"
#include "tenscope/detail/ops/reduction.hpp"

namespace tenscope::detail::onnx {
namespace {

constexpr int kFirstSpatialAxis = 2;

// How a window slides along one axis.
struct Window {
  int64_t size = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
  int64_t outputs = 1;

  int64_t reach() const { return (kernel - 1) * dilation + 1; }
  /// How far the last window goes beyond the input.
  int64_t overhang() const { return (outputs - 1) * stride + reach() - before - size; }
};

using Windows = std::vector<Window>;

void place_windows(Window& window, std::string_view auto_pad, bool ceil_mode) {
  if (auto_pad.starts_with("SAME")) {
    window.outputs = divide_up(window.size, window.stride);
    const int64_t total = checked_size("the padding", std::max<int64_t>(window.overhang(), 0), 0);
    window.before = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    window.after = total - window.before;
    return;
  }
  const int64_t slack = window.size + window.before + window.after - window.reach();
  const int64_t spare = ceil_mode ? window.stride - 1 : 0;
  if (slack + spare < 0) refuse("a window of {} does not fit in {}", window.reach(), window.size);
  window.outputs = (slack + spare) / window.stride + 1;
  // No window starts in the padding at the end.
  if (ceil_mode && (window.outputs - 1) * window.stride >= window.size + window.before)
    --window.outputs;
}

std::string_view auto_pad_of(const NodeCall& call) {
  return call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

// An attribute that has `length` values, all of them `least` if it is left out.
Integers sizes_in(const NodeCall& call, std::string_view name, size_t length, int64_t least) {
  Integers values = call.integers(name).value_or(Integers(length, least));
  require_count(name, values.size(), length);
  for (const int64_t value : values) checked_size(name, value, least);
  return values;
}

// As the attributes give them, and not yet placed.
Windows declared_windows(const NodeCall& call, const Integers& kernel) {
  const Tensor& x = call[0];
  if (x.rank() <= kFirstSpatialAxis)
    refuse("x is {}: it has no spatial axis", to_string(x.shape()));
  const size_t count = x.rank() - kFirstSpatialAxis;
  require_count("kernel_shape", kernel.size(), count);
  const Integers strides = sizes_in(call, "strides", count, 1);
  const Integers dilations = sizes_in(call, "dilations", count, 1);
  const Integers pads = sizes_in(call, "pads", 2 * count, 0);
  if (auto_pad_of(call) != "NOTSET" && std::ranges::max(pads) > 0) {
    refuse("it has both auto_pad and pads");
  }
  Windows windows(count);
  for (size_t i = 0; i < count; ++i) {
    windows[i] = {
        checked_size("a spatial size", x.size(kFirstSpatialAxis + static_cast<int>(i)), 1),
        checked_size("kernel_shape", kernel[i], 1),
        strides[i],
        dilations[i],
        pads[i],
        pads[count + i]};
  }
  return windows;
}

Windows windows_of(const NodeCall& call, const Integers& kernel) {
  Windows windows = declared_windows(call, kernel);
  for (Window& window : windows) place_windows(window, auto_pad_of(call), call.flag("ceil_mode"));
  return windows;
}

// What a kernel adds by itself, to both ends alike: a pool adds up to half of its window.
enum class Padding : uint8_t { none, pool, any };

// Writes out the padding that the kernel cannot add, and leaves the rest in `before`.
Tensor padded_unevenly(const Tensor& x, Windows& windows, Padding built_in, double value) {
  Shape before{0, 0};
  Shape after{0, 0};
  for (Window& window : windows) {
    const int64_t overhang = window.overhang();
    const bool fits = overhang <= window.before && window.before < overhang + window.stride;
    const bool even = fits && (built_in == Padding::any ||
                               (built_in == Padding::pool && 2 * window.before <= window.kernel));
    before.push_back(even ? 0 : std::exchange(window.before, 0));
    after.push_back(even ? 0 : std::max<int64_t>(overhang, 0));
  }
  return pad(x, before, after, value);
}

// One spatial axis is the width of an image that has one row.
Tensor as_image(const Tensor& x) {
  return x.rank() == 3 ? x.reshape({x.size(0), x.size(1), 1, x.size(2)}) : x;
}

Tensor from_image(const Tensor& image, const Windows& windows) {
  return windows.size() == 1 ? image.select(2, 0) : image;
}

Size2d both(const Windows& windows, int64_t Window::*member) {
  return {(windows.size() == 1 ? Window{} : windows[0]).*member, windows.back().*member};
}

Integers kernel_of_weight(const NodeCall& call) {
  const Tensor& weight = is_floating(call[0].dtype()) ? call.typed(1, DType::f32) : call[1];
  if (weight.rank() != 3 && weight.rank() != 4) {
    refuse("the weight is {}, but only 1-D and 2-D convolutions are supported",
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

Results convolution(const NodeCall& call) {
  Windows windows = windows_of(call, kernel_of_weight(call));
  const Tensor x = padded_unevenly(call[0], windows, Padding::any, 0);
  return from_image(
      conv2d(as_image(x), as_image(call[1]), bias_of(call), conv_options(call, windows)), windows);
}

Results integer_convolution(const NodeCall& call) {
  Windows windows = windows_of(call, kernel_of_weight(call));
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
      windows);
}

// Here the padding is cut from the result. `after` has output_padding taken off, so it may be
// negative. A result that is asked to be longer than the windows reach grows at its end.
Windows transposed_windows(const NodeCall& call) {
  Windows windows = declared_windows(call, kernel_of_weight(call));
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
  Tensor y = from_image(
      conv_transpose2d(as_image(call[0]), as_image(call[1]), bias_of(call), options), windows);
  for (size_t i = 0; i < windows.size(); ++i) {
    const int axis = kFirstSpatialAxis + static_cast<int>(i);
    const int64_t first = wanted[i].before - windows[i].before;
    if (y.size(axis) != wanted[i].outputs) y = y.slice(axis, first, first + wanted[i].outputs);
  }
  return y;
}

// A mean counts the padding as zeros.
Tensor pooled(Tensor x, Windows windows, Reduction reduction) {
  const bool is_max = reduction == Reduction::max;
  const bool is_plain = windows.size() <= 2 && both(windows, &Window::dilation) == 1;
  const double filler = is_max ? -std::numeric_limits<double>::infinity() : 0;
  x = padded_unevenly(x, windows, is_plain ? Padding::pool : Padding::none, filler);
  if (is_plain) {
    const Pool2dOptions options{both(windows, &Window::kernel), both(windows, &Window::stride),
                                both(windows, &Window::before)};
    return from_image(apply(std::make_shared<Pool2dOp>(reduction, options), {as_image(x)}, {}),
                      windows);
  }
  // The axes can be pooled one after another.
  for (int axis = kFirstSpatialAxis; axis < x.rank(); ++axis) {
    const Window window = windows[axis - kFirstSpatialAxis];
    const Tensor taps = integer_table({window.outputs, window.kernel}, [window](int64_t i) {
      return i / window.kernel * window.stride + i % window.kernel * window.dilation;
    });
    x = (is_max ? amax : mean)(gather(x, taps, axis), {axis + 1}, false, {});
  }
  return x;
}

Windows pool_windows(const NodeCall& call) {
  return windows_of(call, call.integers("kernel_shape").value_or(Integers{}));
}

Results max_pool(const NodeCall& call) {
  const Tensor& x = call[0];
  if (x.dtype() == DType::f32) return pooled(x, pool_windows(call), Reduction::max);
  // As floats that the optimiser sees through, so that a plain window pools the bytes themselves.
  const Quantization exact;
  const Tensor y = quantize(
      pooled(dequantize(as_unsigned(x), exact), pool_windows(call), Reduction::max), exact);
  return x.dtype() == DType::i8 ? flip_sign(y) : y;
}

Results average_pool(const NodeCall& call) {
  const Windows windows = pool_windows(call);
  const bool counts_padding = call.flag("count_include_pad");
  Tensor y = pooled(call[0], windows, Reduction::mean);
  // Windows at the edges count fewer elements than `pooled` divided by.
  Tensor factors;
  for (int axis = kFirstSpatialAxis; axis < y.rank(); ++axis) {
    const Window window = windows[axis - kFirstSpatialAxis];
    const int64_t begin = counts_padding ? 0 : window.before;
    const int64_t end = window.before + window.size + (counts_padding ? window.after : 0);
    if (begin == 0 && window.before + window.size + window.overhang() <= end) continue;
    // Here the standard's own case and ONNX Runtime divide by different counts.
    if (counts_padding && window.dilation > 1) {
      refuse("ceil_mode with both dilations and count_include_pad is not supported");
    }
    const Tensor table = real_table({window.outputs}, [=](int64_t i) {
      const auto taps_below = [&](int64_t limit) {
        return std::clamp<int64_t>(divide_up(limit - i * window.stride, window.dilation), 0,
                                   window.kernel);
      };
      return static_cast<double>(window.kernel) /
             static_cast<double>(taps_below(end) - taps_below(begin));
    });
    const Tensor factor = along_axis(table, axis, y.rank());
    factors = factors.defined() ? factors * factor : factor;
  }
  return factors.defined() ? y * factors : y;
}

using enum Operator::Takes;

constexpr Operator kWindowOperators[] = {
    {"AveragePool", average_pool, 1, floats, 1,
     "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"},
    {"Conv", convolution, 1, floats, 3, kConvAttributes},
    {"ConvInteger", integer_convolution, 10, integers, 4, kConvAttributes},
    // Before opset 11, odd padding went to the other end.
    {"ConvTranspose", transposed_convolution, 11, floats, 3,
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides"},
    // storage_order bears only on the second output.
    {"MaxPool", max_pool, 1, numbers, 1,
     "auto_pad ceil_mode dilations kernel_shape pads storage_order strides"},
};

}  // namespace

std::span<const Operator> window_operators() { return kWindowOperators; }

}  // namespace tenscope::detail::onnx
