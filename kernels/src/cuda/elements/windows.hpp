// Kernels that slide a window over images: pooling, grouped convolution and patch matrices.
#pragma once

#include "cuda/elements/functions.hpp"
#include "cuda/elements/index.hpp"

namespace tenscope::detail::cuda {

struct Window {
  struct Side {
    int64_t image = 0;
    Divisor output, size;
    int64_t stride = 1, padding = 0, dilation = 1;
  };
  /// An image, and where a window starts in it. That may be in the padding.
  struct Corner {
    int64_t image, y, x;
  };
  Side down, across;

  /// `pixel` counts through the output's pixels of all images.
  TENSCOPE_ANYWHERE Corner corner(int64_t pixel) const {
    const int64_t x = across.output.split(pixel);
    const int64_t y = down.output.split(pixel);
    return {pixel, y * down.stride - down.padding, x * across.stride - across.padding};
  }
  TENSCOPE_ANYWHERE bool inside(int64_t y, int64_t x) const {
    return static_cast<uint64_t>(y) < static_cast<uint64_t>(down.image) &&
           static_cast<uint64_t>(x) < static_cast<uint64_t>(across.image);
  }
  /// The number of an input pixel, counted through all images.
  TENSCOPE_ANYWHERE int64_t pixel(int64_t image, int64_t y, int64_t x) const {
    return (image * down.image + y) * across.image + x;
  }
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

  TENSCOPE_ANYWHERE int64_t items() const { return pixels * packs.value(); }
  TENSCOPE_ANYWHERE void operator()(int64_t item) const {
    lanes == 1 ? run<1>(item) : run<kWideLanes>(item);
  }

  template <int kLanes>
  TENSCOPE_ANYWHERE void run(int64_t item) const {
    int64_t pixel = item;
    const int64_t pack = packs.split(pixel);
    const Window::Corner corner = window.corner(pixel);
    const int64_t height = window.down.size.value();
    const int64_t width = window.across.size.value();
    Floats<kLanes> total = splat<kLanes>(takes_max ? -INFINITY : 0);
    for (int64_t y = corner.y; y < corner.y + height; ++y) {
      for (int64_t x = corner.x; x < corner.x + width; ++x) {
        if (!window.inside(y, x)) continue;
        const Floats<kLanes> values =
            load<kLanes>(in, (window.pixel(corner.image, y, x) * packs.value() + pack) * kLanes);
        for (int lane = 0; lane < kLanes; ++lane) {
          total[lane] = takes_max ? Max{}(total[lane], values[lane]) : total[lane] + values[lane];
        }
      }
    }
    if (!takes_max) {
      for (int lane = 0; lane < kLanes; ++lane) total[lane] /= static_cast<float>(height * width);
    }
    store(out, item * kLanes, total);
  }
};

/// activation(convolution + bias + residual), summed directly. Images are channels-last, and the
/// weight is [y, x, channel of a group, output channel]. An item is `lanes` channels of one pixel,
/// which are of one group or, if it is `depthwise`, have one input channel each.
struct GroupedConvolution {
  Window window;
  Activation activation = Activation::none;
  bool depthwise = false;
  int lanes = 1;
  Divisor packs, group_outputs;
  int64_t channels = 0, group_channels = 0;
  int64_t pixels = 0;
  Destination out;
  /// The last two may be null. `out` may be `residual`.
  Source x, weight, bias, residual;

  TENSCOPE_ANYWHERE int64_t items() const { return pixels * packs.value(); }
  TENSCOPE_ANYWHERE void operator()(int64_t item) const {
    lanes == 1 ? run<1>(item) : run<kWideLanes>(item);
  }

  template <int kLanes>
  TENSCOPE_ANYWHERE void run(int64_t item) const {
    int64_t pixel = item;
    const int64_t output = packs.split(pixel) * kLanes;
    Floats<kLanes> total = convolve<kLanes>(window.corner(pixel), output);
    const auto add = [&](Source source, int64_t index) {
      if (source.data == nullptr) return;
      const Floats<kLanes> values = load<kLanes>(source, index);
      for (int lane = 0; lane < kLanes; ++lane) total[lane] += values[lane];
    };
    add(bias, output);
    add(residual, item * kLanes);
    store(out, item * kLanes, activated(activation, total));
  }

  template <int kLanes>
  TENSCOPE_ANYWHERE Floats<kLanes> convolve(const Window::Corner& corner, int64_t output) const {
    int64_t group = output;
    group_outputs.split(group);
    const int64_t outputs = packs.value() * kLanes;
    const int64_t width = window.across.size.value();
    Floats<kLanes> total = splat<kLanes>(0);
    for (int64_t i = 0; i < window.down.size.value(); ++i) {
      for (int64_t j = 0; j < width; ++j) {
        const int64_t row = corner.y + i * window.down.dilation;
        const int64_t column = corner.x + j * window.across.dilation;
        if (!window.inside(row, column)) continue;
        const int64_t first =
            window.pixel(corner.image, row, column) * channels + group * group_channels;
        for (int64_t c = 0; c < group_channels; ++c) {
          const Floats<kLanes> values = load<kLanes>(x, first + c, !depthwise);
          const Floats<kLanes> weights =
              load<kLanes>(weight, ((i * width + j) * group_channels + c) * outputs + output);
          for (int lane = 0; lane < kLanes; ++lane) total[lane] += values[lane] * weights[lane];
        }
      }
    }
    return total;
  }
};

/// The rows of a patch matrix that one launch writes.
struct PatchRows {
  int64_t first = 0;
  int64_t count = 0;
};

/// Patches of channels-last images whose pixels are whole 16-byte units, which are moved as they
/// are. A row is ordered [y, x, channel], and an item is one unit.
struct CopyPatches {
  static constexpr int kUnitBytes = 16;
  Window window;
  PatchRows rows;
  Divisor units_per_pixel;
  void* out = nullptr;
  const void* in = nullptr;

  TENSCOPE_ANYWHERE int64_t items() const {
    return rows.count * window.down.size.value() * window.across.size.value() *
           units_per_pixel.value();
  }
  TENSCOPE_ANYWHERE void operator()(int64_t item) const {
    constexpr int kWords = kUnitBytes / sizeof(uint32_t);
    int64_t row = item;
    const int64_t unit = units_per_pixel.split(row);
    const int64_t dx = window.across.size.split(row) * window.across.dilation;
    const int64_t dy = window.down.size.split(row) * window.down.dilation;
    const Window::Corner corner = window.corner(rows.first + row);
    Pack<uint32_t, kWords> words = {};
    if (window.inside(corner.y + dy, corner.x + dx)) {
      const int64_t pixel = window.pixel(corner.image, corner.y + dy, corner.x + dx);
      words = read_pack<uint32_t, kWords>(in, (pixel * units_per_pixel.value() + unit) * kWords);
    }
    write_pack(out, item * kWords, words);
  }
};

/// Patches of images with any strides and type, such as a model's input. A row is ordered
/// [channel, y, x] and filled up with zeros; an item is `kWideLanes` of its elements.
struct GatherPatches {
  Window window;
  PatchRows rows;
  Divisor packs;
  int64_t channels = 0;
  int64_t strides[4] = {};
  Destination out;
  Source in;

  TENSCOPE_ANYWHERE int64_t items() const { return rows.count * packs.value(); }
  TENSCOPE_ANYWHERE void operator()(int64_t item) const {
    int64_t row = item;
    const int64_t first_column = packs.split(row) * kWideLanes;
    const Window::Corner corner = window.corner(rows.first + row);
    int64_t channel = first_column;
    int64_t j = window.across.size.split(channel);
    int64_t i = window.down.size.split(channel);
    Floats<kWideLanes> values;
    for (int lane = 0; lane < kWideLanes; ++lane) {
      const int64_t y = corner.y + i * window.down.dilation;
      const int64_t x = corner.x + j * window.across.dilation;
      const int64_t at =
          corner.image * strides[0] + channel * strides[1] + y * strides[2] + x * strides[3];
      values[lane] = channel < channels && window.inside(y, x) ? load<1>(in, at)[0] : 0;
      if (++j < window.across.size.value()) continue;
      j = 0;
      if (++i < window.down.size.value()) continue;
      i = 0;
      ++channel;
    }
    store(out, item * kWideLanes, values);
  }
};

using WindowKernels = KernelList<Pool, GroupedConvolution, CopyPatches, GatherPatches>;

}  // namespace tenscope::detail::cuda
