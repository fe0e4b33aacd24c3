// Convolution in which a lane of the result needs only its own lane of the input, or its own four.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

using DepthwiseSums = Vec[kDepthwisePixels];

// Each input pixel is loaded once, and added to every result whose window covers it.
template <int kStride, int kWidth>
HWY_INLINE void add_pixel(int index, Vec value, const Vec (&taps)[kWidth], DepthwiseSums& sums) {
  _Pragma("GCC unroll 7") for (int x = 0; x < kWidth; ++x) {
    if (index >= x && index - x < kDepthwisePixels * kStride && (index - x) % kStride == 0) {
      accumulate(value, taps[x], sums[(index - x) / kStride]);
    }
  }
}

template <int kWidth, int kStride, int kGroup, int kMember = 0>
HWY_INLINE void add_line(const float* const* pixels, const float* weights, int64_t channels,
                         int64_t channel, DepthwiseSums& sums) {
  Vec taps[kWidth];
  _Pragma("GCC unroll 7") for (int x = 0; x < kWidth; ++x) {
    taps[x] = load(weights + (x * kGroup + kMember) * channels + channel);
  }
  _Pragma("GCC unroll 19") for (int i = 0; i < (kDepthwisePixels - 1) * kStride + kWidth; ++i) {
    Vec value = load(pixels[i] + channel);
    if constexpr (kGroup > 1) value = hn::Broadcast<kMember>(value);
    add_pixel<kStride>(i, value, taps, sums);
  }
  if constexpr (kMember + 1 < kGroup) {
    add_line<kWidth, kStride, kGroup, kMember + 1>(pixels, weights, channels, channel, sums);
  }
}

template <int kWidth, int kStride, int kGroup>
HWY_NOINLINE void depthwise(const DepthwiseTile& given) {
  const DepthwiseTile tile = given;  // which the stores then cannot change
  constexpr int64_t kSpan = (kDepthwisePixels - 1) * kStride + kWidth;
  for (int64_t next = 0; next < tile.channels; next += kLanes) {
    // The last vector may overlap the one before.
    const int64_t channel = std::min(next, tile.channels - kLanes);
    DepthwiseSums sums;
    const Vec bias = tile.bias != nullptr ? load(tile.bias + channel) : splat(0);
    _Pragma("GCC unroll 7") for (int p = 0; p < kDepthwisePixels; ++p) sums[p] = bias;
    for (int64_t line = 0; line < tile.lines; ++line) {
      add_line<kWidth, kStride, kGroup>(tile.pixels + line * kSpan,
                                        tile.weights + line * kWidth * kGroup * tile.channels,
                                        tile.channels, channel, sums);
    }
    _Pragma("GCC unroll 7") for (int p = 0; p < kDepthwisePixels; ++p) {
      if (p >= tile.count) break;
      const int64_t at = p * tile.channels + channel;
      const Vec sum =
          tile.residual != nullptr ? hn::Add(sums[p], load(tile.residual + at)) : sums[p];
      store(clamped(sum, tile.bounds.low, tile.bounds.high), tile.out + at);
    }
  }
}

// For one vector of channels. Pixels are a constant distance apart, so they need no pointers.
template <int kStride>
HWY_INLINE void filter_line(const DepthwisePanel& at, const float* const* lines, int64_t channel,
                            const Vec (&taps)[3][3], Vec bias, float* line_out) {
  constexpr int kLast = (kDepthwisePixels - 1) * kStride + 2;
  for (int64_t next = 0; next < at.out_width; next += kDepthwisePixels) {
    // The last tile may overlap the one before.
    const int64_t x = std::min(next, at.out_width - kDepthwisePixels);
    const int64_t second = x * kStride * kPanelWidth + channel;
    const float* const from[3] = {lines[0] + second, lines[1] + second, lines[2] + second};
    DepthwiseSums sums;
    _Pragma("GCC unroll 7") for (int p = 0; p < kDepthwisePixels; ++p) sums[p] = bias;
    const auto add = [&](int line, int i) HWY_ATTR {
      add_pixel<kStride>(i, load(from[line] + (i - 1) * kPanelWidth), taps[line], sums);
    };
    if (x > 0) {
      _Pragma("GCC unroll 3") for (int line = 0; line < 3; ++line) add(line, 0);
    }
    _Pragma("GCC unroll 3") for (int line = 0; line < 3; ++line) {
      _Pragma("GCC unroll 13") for (int i = 1; i < kLast; ++i) add(line, i);
    }
    if (x * kStride + kLast <= at.in_width) {
      _Pragma("GCC unroll 3") for (int line = 0; line < 3; ++line) add(line, kLast);
    }
    float* out = line_out + x * at.channels;
    _Pragma("GCC unroll 7") for (int p = 0; p < kDepthwisePixels; ++p, out += at.channels) {
      asm("" : "+r"(out));  // as in `for_each_place`
      store(clamped(sums[p], at.bounds.low, at.bounds.high), out);
    }
  }
}

template <int kStride>
HWY_NOINLINE void depthwise_panel(const DepthwisePanel& given) {
  const DepthwisePanel at = given;
  for (int64_t channel = 0; channel < at.panel_channels; channel += kLanes) {
    Vec taps[3][3];
    _Pragma("GCC unroll 9") for (int i = 0; i < 9; ++i) {
      taps[i / 3][i % 3] = load(at.weights + i * at.channels + channel);
      __builtin_prefetch(at.weights + i * at.channels + channel + kPanelWidth);
    }
    const Vec bias = at.bias != nullptr ? load(at.bias + channel) : splat(0);
    if (at.bias != nullptr) __builtin_prefetch(at.bias + channel + kPanelWidth);
    for (int64_t line = 0; line < at.out_lines; ++line) {
      filter_line<kStride>(at, at.lines + line * kStride, channel, taps, bias,
                           at.out + line * at.out_width * at.channels + channel);
    }
  }
}

template <int kWidth, int kStride, int kGroup = 1>
constexpr DepthwiseKernel kDepthwise = {kWidth, kStride, kGroup,
                                        depthwise<kWidth, kStride, kGroup>};

// The first that fits is taken.
constexpr DepthwiseKernel kDepthwiseKernels[] = {
    kDepthwise<3, 1>,    kDepthwise<3, 2>,    kDepthwise<5, 1>,
    kDepthwise<5, 2>,    kDepthwise<7, 1>,    kDepthwise<1, 1>,
#if HWY_TARGET != HWY_SCALAR
    kDepthwise<3, 1, 4>, kDepthwise<1, 1, 4>,
#endif
};

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
