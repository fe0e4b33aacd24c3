#include "onnx/window.hpp"

#include <utility>

#include "onnx/errors.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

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

}  // namespace

std::string_view auto_pad_of(const NodeCall& call) {
  return call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Integers sizes_in(const NodeCall& call, std::string_view name, size_t length, int64_t least) {
  Integers values = call.integers(name).value_or(Integers(length, least));
  require_count(name, values.size(), length);
  for (const int64_t value : values) checked_size(name, value, least);
  return values;
}

Windows declared_windows(const NodeCall& call, const Shape& x, const Integers& kernel) {
  if (x.rank() <= kFirstSpatialAxis) refuse("x is {}: it has no spatial axis", to_string(x));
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
    windows[i] = {checked_size("a spatial size", x[kFirstSpatialAxis + static_cast<int>(i)], 1),
                  checked_size("kernel_shape", kernel[i], 1),
                  strides[i],
                  dilations[i],
                  pads[i],
                  pads[count + i]};
  }
  return windows;
}

Windows windows_of(const NodeCall& call, const Shape& x, const Integers& kernel) {
  Windows windows = declared_windows(call, x, kernel);
  for (Window& window : windows) place_windows(window, auto_pad_of(call), call.flag("ceil_mode"));
  return windows;
}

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

Tensor as_image(const Tensor& x) {
  const Shape& shape = x.shape();
  if (x.rank() < 5) return x.rank() == 3 ? unsqueezed(x, 2) : x;
  // Merged as channels-last, so that a copy, if there must be one, suits the kernels.
  return x.permute(channels_last(5))
      .reshape({shape[0] * shape[2], shape[3], shape[4], shape[1]})
      .permute({0, 3, 1, 2});
}

Tensor from_image(const Tensor& image, const Shape& original) {
  const Shape& shape = image.shape();
  if (original.rank() < 5) return original.rank() == 3 ? image.select(2, 0) : image;
  return image.reshape({original[0], original[2], shape[1], shape[2], shape[3]}).transpose(1, 2);
}

Size2d both(const Windows& windows, int64_t Window::*member) {
  return {(windows.size() == 1 ? Window{} : windows.end()[-2]).*member, windows.back().*member};
}

Tensor tap_offsets(const Windows& windows) {
  const auto product = [&](int64_t Window::*member) {
    Shape sizes;
    for (const Window& window : windows) sizes.push_back(window.*member);
    return sizes.elements();
  };
  const int64_t taps = product(&Window::kernel);
  return integer_table(
      {product(&Window::outputs), taps}, [=, beyond = product(&Window::size)](int64_t i) {
        int64_t output = i / taps;
        int64_t tap = i % taps;
        int64_t offset = 0;
        int64_t stride = 1;
        for (auto window = windows.rbegin(); window != windows.rend(); ++window) {
          const int64_t at = window->source(output % window->outputs, tap % window->kernel);
          if (at < 0 || at >= window->size) return beyond;
          offset += at * stride;
          stride *= window->size;
          output /= window->outputs;
          tap /= window->kernel;
        }
        return offset;
      });
}

}  // namespace tenscope::detail::onnx
