// The two passes of a resize, in SIMD.
#pragma once

#include <cstdint>
#include <vector>

namespace tenscope::detail {

/// Weights are fixed-point. With 8 bits for the pixel and 2 for overshoot, sums fit in 32 bits.
inline constexpr int kWeightBits = 22;

/// For each output pixel along an axis, a weighted sum of the input pixels from `first` on.
struct AxisTaps {
  struct Pixel {
    int64_t first = 0, count = 0;
    int64_t weights = 0;  ///< where its own start
  };
  std::vector<Pixel> pixels;
  std::vector<int32_t> weights;

  /// The input pixels that are read.
  int64_t begin() const { return pixels.front().first; }
  int64_t end() const { return pixels.back().first + pixels.back().count; }
};

/// What the horizontal pass reads and writes of each pixel, whatever its channels.
inline constexpr int64_t kWidePixelBytes = 4;
/// It takes so many rows at once, which share each weight.
inline constexpr int64_t kRowsAtOnce = 4;

struct ByteRows {
  const uint8_t* first = nullptr;
  int64_t stride = 0;
};

/// `kRowsAtOnce` rows of wide pixels, one after the other. The rows of `source` start at pixel
/// `taps.begin()`, and can be read for `kWidePixelBytes` past their last.
void resample_across(ByteRows source, int64_t pixel_bytes, const AxisTaps& taps, uint8_t* result);

/// Row `row` of the result, of so many `bytes`. `source` starts at row `taps.begin()`.
void resample_down(ByteRows source, int64_t bytes, const AxisTaps& taps, int64_t row,
                   uint8_t* result);

}  // namespace tenscope::detail
