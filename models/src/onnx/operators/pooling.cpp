// Pooling, and the operators that undo the sliding of a window.
#include <limits>

#include "onnx/eight_bit.hpp"
#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"
#include "onnx/window.hpp"

namespace tenscope::detail::onnx {
namespace {

// A mean counts the padding as zeros.
Tensor pooled(Tensor x, Windows windows, Reduction reduction) {
  const bool is_max = reduction == Reduction::max;
  const bool is_plain = windows.size() <= 3 &&
                        std::ranges::count(windows, 1, &Window::dilation) == std::ssize(windows);
  const double filler = is_max ? -std::numeric_limits<double>::infinity() : 0;
  x = padded_unevenly(x, windows, is_plain ? Padding::pool : Padding::none, filler);
  if (is_plain) {
    const auto pool = [&](const Tensor& images, const Windows& sides) {
      const Pool2dOptions options{both(sides, &Window::kernel), both(sides, &Window::stride),
                                  both(sides, &Window::before)};
      return apply(std::make_shared<Pool2dOp>(reduction, options), {images});
    };
    x = from_image(pool(as_image(x), windows), x.shape());
    if (windows.size() < 3 || windows[0].kernel * windows[0].stride == 1) return x;
    Shape shape = x.shape();
    shape[2] = windows[0].outputs;
    return pool(x.flatten(3), {windows[0], Window{}}).reshape(shape);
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
  return windows_of(call, call[0].shape(), call.integers("kernel_shape").value_or(Integers{}));
}

// Where each window's largest element lies in the whole of x.
Tensor places_of_maxima(const NodeCall& call, const Shape& result) {
  const Tensor x = call[0].to(DType::f32).flatten(2);
  const Tensor offsets = tap_offsets(pool_windows(call));
  const Tensor taps = gather(padded_along(x, 2, {0, 1}, -HUGE_VAL), offsets, 2);
  const Tensor best = folded(Fold::arg_max, taps, 3).select(3, 0);
  Tensor places = gather(offsets.flatten(), best + counting(offsets.size(0), offsets.size(1)));
  if (call.flag("storage_order")) {
    Shape reversed;
    Order axes;
    for (int axis = call[0].rank(); axis-- > kFirstSpatialAxis;) {
      reversed.push_back(call[0].size(axis));
      axes.push_back(axis - kFirstSpatialAxis);
    }
    places = gather(counting(x.size(2)).reshape(reversed).permute(axes).flatten(), places);
  }
  return (places + counting(x.size(0) * x.size(1), x.size(2)).reshape({x.size(0), x.size(1), 1}))
      .reshape(result);
}

Tensor maxima(const NodeCall& call) {
  const Tensor& x = call[0];
  if (x.dtype() == DType::f32) return pooled(x, pool_windows(call), Reduction::max);
  // As floats that the optimiser sees through, so that a plain window pools the bytes themselves.
  const Quantization exact;
  const Tensor y = quantize(
      pooled(dequantize(as_unsigned(x), exact), pool_windows(call), Reduction::max), exact);
  return x.dtype() == DType::i8 ? flip_sign(y) : y;
}

Results max_pool(const NodeCall& call) {
  const Tensor y = maxima(call);
  if (call.output_count() == 1) return y;
  const SpelledOut scope(call);
  return std::vector{y, places_of_maxima(call, y.shape())};
}

Results max_unpool(const NodeCall& call) {
  const Windows windows =
      declared_windows(call, call[0].shape(), call.integers("kernel_shape").value_or(Integers{}));
  Shape shape = sub_shape(call[0].shape(), 0, kFirstSpatialAxis);
  for (const Window& it : windows) {
    shape.push_back(
        checked_size("a size", (it.size - 1) * it.stride + it.kernel - it.before - it.after, 1));
  }
  // There the standard's own case and ONNX Runtime read the indices differently.
  if (call.has(2) && Shape(call.known_integers(2)) != shape) {
    refuse("an output_shape other than the windows' own is not supported");
  }
  require_count("the tensor of indices", call[1].elements(), call[0].elements());
  return scattered(filled_constant({}, 0).expand(shape),
                   gather(counting(shape.elements()), call.indices(1)), call[0]);
}

Results col2im(const NodeCall& call) {
  const Tensor& columns = call[0];
  require_count("the shape of x", columns.rank(), 3);
  const Integers block = call.known_integers(2);
  Shape shape{columns.size(0),
              columns.size(1) / checked_size("a block's size", Shape(block).elements(), 1)};
  for (const int64_t size : call.known_integers(1)) shape.push_back(size);
  const Tensor offsets = tap_offsets(windows_of(call, shape, block));
  const int64_t planes = shape[0] * shape[1];
  const int64_t pixels = sub_shape(shape, kFirstSpatialAxis, shape.rank()).elements();
  const Tensor terms =
      columns.reshape({planes, offsets.size(1), offsets.size(0)}).permute({2, 1, 0});
  return scattered(scalar_like(columns, 0).expand({pixels + 1, planes}), offsets, terms, planes,
                   Arithmetic::add)
      .slice(0, 0, pixels)
      .transpose(0, 1)
      .reshape(shape);
}

Results lp_pool(const NodeCall& call) {
  const auto p = static_cast<float>(checked_size("p", call.integer("p", 2), 1));
  const Windows windows = pool_windows(call);
  float taps = 1;
  for (const Window& window : windows) taps *= static_cast<float>(window.kernel);
  return pow(pooled(pow(evaluate(Function::abs, call[0]), p), windows, Reduction::mean) * taps,
             1 / p);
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

constexpr Operator kPoolingOperators[] = {
    {"AveragePool", average_pool, 1, floats, 1,
     "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"},
    {"Col2Im", spelled<col2im>, 11, numbers, 3, "dilations pads strides"},
    {"LpPool", spelled<lp_pool>, 2, floats, 1,
     "auto_pad ceil_mode dilations kernel_shape p pads strides"},
    {"MaxPool", max_pool, 1, numbers, 1,
     "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", 2},
    {"MaxUnpool", spelled<max_unpool>, 9, floats, 3, "kernel_shape pads strides"},
};

}  // namespace

std::span<const Operator> pooling_operators() { return kPoolingOperators; }

}  // namespace tenscope::detail::onnx
