// Kernels that slide a window over images: pooling, direct convolution and patch matrices.
#pragma once

#include <algorithm>

#include "cuda/elements/functions.hpp"
#include "cuda/elements/index.hpp"

namespace tenscope::detail::cuda {

struct Window {
  struct Side {
    int64_t image = 0;
    Divisor output, size;
    int64_t stride = 1, padding = 0, dilation = 1;

    /// The place in the image that a tap of the window reads for an output. It may be outside.
    template <class Index>
    constexpr Index source(Index at, Index tap) const {
      return at * Index(stride) - Index(padding) + tap * Index(dilation);
    }
    /// The same for a transposed convolution, in which many taps have none and give -1.
    template <class Index>
    constexpr Index transposed_source(Index at, Index tap) const {
      const Index strided = at + Index(padding) - tap * Index(dilation);
      return strided % Index(stride) == 0 ? strided / Index(stride) : -1;
    }
    template <class Index>
    constexpr bool holds(Index at) const {
      return at >= 0 && at < Index(image);
    }
    constexpr bool suits_32_bits() const {
      return std::max({image, stride, padding, size.value() * dilation}) <= kMostPackedElements / 4;
    }
  };
  template <class Index>
  struct Pixel {
    Index image, y, x;
  };
  Side down, across;

  /// `number` counts through the output's pixels of all images.
  template <class Index>
  constexpr Pixel<Index> output_pixel(Index number) const {
    const Index x = across.output.split(number);
    const Index y = down.output.split(number);
    return {number, y, x};
  }
  /// The number of an input pixel, counted through all images.
  template <class Index>
  constexpr Index input_number(Index image, Index y, Index x) const {
    return (image * Index(down.image) + y) * Index(across.image) + x;
  }
  constexpr bool suits_32_bits() const { return down.suits_32_bits() && across.suits_32_bits(); }
};

/// Both tensors are channels-last. An item is `lanes` channels of one pixel.
struct Pool {
  Window window;
  bool takes_max = false;
  int lanes = 1;
  Divisor packs;
  int64_t pixels = 0;
  Destination out;
  Source in;

  constexpr int64_t items() const { return pixels * packs.value(); }
  constexpr auto packed_as() const { return packed_type(lanes, out); }
};

/// activation(convolution + bias + residual), summed directly. Images are channels-last, and the
/// weight is [y, x, channel of a group, output channel]. An item is `lanes` channels of one pixel,
/// which are of one group or, if it is `depthwise`, have one input channel each.
struct DirectConvolution {
  Window window;
  Activation activation = Activation::none;
  bool depthwise = false;
  bool transposed = false;
  int lanes = 1;
  Divisor packs, group_outputs;
  int64_t channels = 0, group_channels = 0;
  int64_t pixels = 0;
  Destination out;
  /// All but x have the result's type, and the last two may be null. `out` may be `residual`.
  Source x, weight, bias, residual;

  constexpr int64_t items() const { return pixels * packs.value(); }
  constexpr auto packed_as() const { return packed_type(lanes, out); }
};

/// The rows of a patch matrix that one launch writes.
struct PatchRows {
  int64_t first = 0;
  int64_t count = 0;
};

/// Patches of channels-last images that have the result's type. A row is ordered [y, x, channel],
/// and an item is `lanes` channels.
struct CopyPatches {
  Window window;
  PatchRows rows;
  int lanes = 1;
  Divisor packs;
  Destination out;
  Source in;

  constexpr int64_t items() const {
    return rows.count * window.down.size.value() * window.across.size.value() * packs.value();
  }
  constexpr auto packed_as() const { return packed_type(lanes, out); }
};

/// Patches of images with any strides and type, such as a model's input. A row is ordered
/// [channel, y, x] and filled up with zeros; an item is `lanes` of its elements.
struct GatherPatches {
  Window window;
  PatchRows rows;
  int lanes = 1;
  Divisor packs;
  int64_t channels = 0;
  int64_t strides[4] = {};
  Destination out;
  Source in;

  constexpr int64_t items() const { return rows.count * packs.value(); }
  constexpr auto packed_as() const { return packed_type(lanes, out); }
};

using WindowKernels = KernelList<Pool, DirectConvolution, CopyPatches, GatherPatches>;

#ifdef __CUDACC__

template <class Form, class Index>
TENSCOPE_DEVICE void run(const Pool& pool, Form form, Index item) {
  constexpr int kLanes = Form::kLanes;
  const Window& window = pool.window;
  Index number = item;
  const Index pack = pool.packs.split(number);
  const auto pixel = window.output_pixel(number);
  const Index top = window.down.source(pixel.y, Index{0});
  const Index left = window.across.source(pixel.x, Index{0});
  const auto height = window.down.size.value<Index>();
  const auto width = window.across.size.value<Index>();
  const auto fold = [&](auto op, float neutral) {
    auto total = splat<kLanes>(neutral);
    for (Index y = max(top, Index{0}); y < min(top + height, Index(window.down.image)); ++y) {
#pragma unroll 1
      for (Index x = max(left, Index{0}); x < min(left + width, Index(window.across.image)); ++x) {
        const Index from =
            window.input_number(pixel.image, y, x) * pool.packs.value<Index>() + pack;
        const auto values = load(form, pool.in, from * kLanes);
        total = per_lane<kLanes>([&](int lane) { return op(total[lane], values[lane]); });
      }
    }
    return total;
  };
  if (pool.takes_max) return store(form, pool.out, item * kLanes, fold(Max{}, -INFINITY));
  const auto sum = fold(Sum{}, 0);
  const float area = static_cast<float>(height) * static_cast<float>(width);
  store(form, pool.out, item * kLanes,
        per_lane<kLanes>([&](int lane) { return sum[lane] / area; }));
}

template <class Form, class Index>
TENSCOPE_DEVICE void run(const DirectConvolution& conv, Form form, Index item) {
  constexpr int kLanes = Form::kLanes;
  const Window& window = conv.window;
  Index number = item;
  const Index output = conv.packs.split(number) * kLanes;
  const auto pixel = window.output_pixel(number);
  Index group = output;
  conv.group_outputs.split(group);
  const Index outputs = conv.packs.value<Index>() * kLanes;
  const auto depth = static_cast<Index>(conv.group_channels);
  const auto width = window.across.size.value<Index>();
  const auto source = [&](const Window::Side& side, Index at, Index tap) {
    return conv.transposed ? side.transposed_source(at, tap) : side.source(at, tap);
  };
  auto total = splat<kLanes>(0);
  for (Index i = 0; i < window.down.size.value<Index>(); ++i) {
    const Index y = source(window.down, pixel.y, i);
    for (Index j = 0; j < width && window.down.holds(y); ++j) {
      const Index x = source(window.across, pixel.x, j);
      if (!window.across.holds(x)) continue;
      const Index first =
          window.input_number(pixel.image, y, x) * Index(conv.channels) + group * depth;
#pragma unroll 1
      for (Index c = 0; c < depth; ++c) {
        const auto weights =
            fetch(form, conv.weight, ((i * width + j) * depth + c) * outputs + output);
        const auto values = load(form, conv.x, first + c, !conv.depthwise);
        total =
            per_lane<kLanes>([&](int lane) { return total[lane] + values[lane] * weights[lane]; });
      }
    }
  }
  const auto add = [&](Source term, Index index) {
    if (term.data == nullptr) return;
    const auto values = fetch(form, term, index);
    total = per_lane<kLanes>([&](int lane) { return total[lane] + values[lane]; });
  };
  add(conv.bias, output);
  add(conv.residual, item * kLanes);
  store(form, conv.out, item * kLanes, activated(conv.activation, total));
}

template <class Form, class Index>
TENSCOPE_DEVICE void run(const CopyPatches& copy, Form form, Index item) {
  const Window& window = copy.window;
  Index row = item;
  const Index pack = copy.packs.split(row);
  const Index j = window.across.size.split(row);
  const Index i = window.down.size.split(row);
  const auto pixel = window.output_pixel(static_cast<Index>(copy.rows.first) + row);
  const Index y = window.down.source(pixel.y, i);
  const Index x = window.across.source(pixel.x, j);
  decltype(fetch(form, copy.in, 0)) values = {};
  if (window.down.holds(y) && window.across.holds(x)) {
    const Index from = window.input_number(pixel.image, y, x) * copy.packs.value<Index>() + pack;
    values = fetch(form, copy.in, from * Form::kLanes);
  }
  store(form, copy.out, item * Form::kLanes, values);
}

template <class Form, class Index>
TENSCOPE_DEVICE void run(const GatherPatches& gather, Form form, Index item) {
  const Window& window = gather.window;
  const auto stride = [&](int axis) { return static_cast<Index>(gather.strides[axis]); };
  Index row = item;
  Index channel = gather.packs.split(row) * Form::kLanes;
  Index j = window.across.size.split(channel);
  Index i = window.down.size.split(channel);
  const auto pixel = window.output_pixel(static_cast<Index>(gather.rows.first) + row);
  const auto next_value = [&](int) {
    const Index y = window.down.source(pixel.y, i);
    const Index x = window.across.source(pixel.x, j);
    float value = 0;
    if (channel < Index(gather.channels) && window.down.holds(y) && window.across.holds(x)) {
      const Index plane = pixel.image * stride(0) + channel * stride(1);
      value = load_one(form, gather.in, plane + y * stride(2) + x * stride(3));
    }
    if (++j == window.across.size.value<Index>()) j = 0, ++i;
    if (i == window.down.size.value<Index>()) i = 0, ++channel;
    return value;
  };
  store(form, gather.out, item * Form::kLanes, per_lane<Form::kLanes>(next_value));
}

#endif

}  // namespace tenscope::detail::cuda
