// Convolution in which a lane of the result needs only its own lane of the input, or its own four.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

using DepthwiseSums = Vec[kDepthwisePixels];

// Each input pixel is loaded once, and added to every result whose window covers it.
template <int kWidth, int kStride, int kGroup, int kMember = 0>
HWY_INLINE void add_line(const float* const* pixels, const float* weights, int64_t channels,
                         int64_t channel, DepthwiseSums& sums) {
  Vec taps[kWidth];
  _Pragma("GCC unroll 7") for (int x = 0; x < kWidth; ++x) {
    taps[x] = load(weights + (x * kGroup + kMember) * channels + channel);
  }
  constexpr int kReach = (kDepthwisePixels - 1) * kStride;
  _Pragma("GCC unroll 19") for (int i = 0; i < kReach + kWidth; ++i) {
    Vec value = load(pixels[i] + channel);
    if constexpr (kGroup > 1) value = hn::Broadcast<kMember>(value);
    _Pragma("GCC unroll 7") for (int x = 0; x < kWidth; ++x) {
      if (i >= x && i - x <= kReach && (i - x) % kStride == 0) {
        accumulate(value, taps[x], sums[(i - x) / kStride]);
      }
    }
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
      store(clamped(sum, tile.low, tile.high), tile.out + at);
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
