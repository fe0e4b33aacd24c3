// Convolution in which a lane of the result needs only its own lane of the input, or its own four.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

using DepthwiseSums = Vec[kDepthwisePixels];

// Each input pixel is loaded once, and added to every result whose window covers it.
template <int kWidth, int kStride, int kGroup, int kMember = 0, class Pixel>
HWY_INLINE void add_line(Pixel pixel, const float* weights, int64_t channels, int64_t channel,
                         DepthwiseSums& sums) {
  Vec taps[kWidth];
  _Pragma("GCC unroll 7") for (int x = 0; x < kWidth; ++x) {
    taps[x] = load(weights + (x * kGroup + kMember) * channels + channel);
  }
  constexpr int kReach = (kDepthwisePixels - 1) * kStride;
  _Pragma("GCC unroll 19") for (int i = 0; i < kReach + kWidth; ++i) {
    Vec value = load(pixel(i) + channel);
    if constexpr (kGroup > 1) value = hn::Broadcast<kMember>(value);
    _Pragma("GCC unroll 7") for (int x = 0; x < kWidth; ++x) {
      if (i >= x && i - x <= kReach && (i - x) % kStride == 0) {
        accumulate(value, taps[x], sums[(i - x) / kStride]);
      }
    }
  }
  if constexpr (kMember + 1 < kGroup) {
    add_line<kWidth, kStride, kGroup, kMember + 1>(pixel, weights, channels, channel, sums);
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
      add_line<kWidth, kStride, kGroup>([&](int i) { return tile.pixels[line * kSpan + i]; },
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

// Pixels are a constant distance apart, so only a tile's first and last need pointers of their own.
template <int kStride>
HWY_NOINLINE void depthwise_panel(const DepthwisePanelLine& given) {
  const DepthwisePanelLine at = given;
  constexpr int kLast = (kDepthwisePixels - 1) * kStride + 2;
  for (int64_t next = 0; next < at.out_width; next += kDepthwisePixels) {
    // The last tile may overlap the one before.
    const int64_t x = std::min(next, at.out_width - kDepthwisePixels);
    const int64_t left = x * kStride - 1;
    for (int64_t channel = 0; channel < at.panel_channels; channel += kLanes) {
      DepthwiseSums sums;
      const Vec bias = at.bias != nullptr ? load(at.bias + channel) : splat(0);
      _Pragma("GCC unroll 7") for (int p = 0; p < kDepthwisePixels; ++p) sums[p] = bias;
      _Pragma("GCC unroll 3") for (int line = 0; line < 3; ++line) {
        const float* const second = at.lines[line] + (left + 1) * kPanelWidth;
        const auto pixel = [&](int i) {
          const bool outside = (i == 0 && left < 0) || (i == kLast && left + i >= at.in_width);
          return outside ? at.zeros : second + (i - 1) * kPanelWidth;
        };
        add_line<3, kStride, 1>(pixel, at.weights + at.channels * 3 * line, at.channels, channel,
                                sums);
      }
      _Pragma("GCC unroll 7") for (int p = 0; p < kDepthwisePixels; ++p) {
        store(clamped(sums[p], at.bounds.low, at.bounds.high),
              at.out + (x + p) * at.channels + channel);
      }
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
