// Highway includes this file once for each target.
#include "image/resample_rows.hpp"

#include <algorithm>

// Four lanes, or eight, are all that these loops can fill.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_AVX3 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/resample_rows.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int32_t kHalfWeight = 1 << (kWeightBits - 1);

template <class D>
HWY_INLINE hn::Vec<D> add_tap(D d, hn::Vec<D> sum, const uint8_t* bytes, hn::Vec<D> weight) {
  return hn::Add(sum,
                 hn::Mul(hn::PromoteTo(d, hn::LoadU(hn::Rebind<uint8_t, D>(), bytes)), weight));
}

template <class D>
HWY_INLINE void store_bytes(D /*d*/, hn::Vec<D> sum, uint8_t* bytes) {
  const hn::Rebind<uint8_t, D> narrow;
  hn::StoreU(hn::DemoteTo(narrow, hn::ShiftRight<kWeightBits>(sum)), narrow, bytes);
}

// A vector holds the channels of one pixel.
void across(ByteRows source, int64_t pixel_bytes, const AxisTaps& taps, uint8_t* result) {
  static_assert(kRowsAtOnce == 4);
  const hn::CappedTag<int32_t, kWidePixelBytes> d;
  const int64_t row_bytes = std::ssize(taps.pixels) * kWidePixelBytes;
  const int64_t origin = taps.begin();
  const int32_t* all_weights = taps.weights.data();
  for (const auto [first, count, weights] : taps.pixels) {
    for (size_t lane = 0; lane < kWidePixelBytes; lane += hn::Lanes(d)) {
      const uint8_t* bytes = source.first + (first - origin) * pixel_bytes + lane;
      auto sum0 = hn::Set(d, kHalfWeight), sum1 = sum0, sum2 = sum0, sum3 = sum0;
      for (int64_t tap = 0; tap < count; ++tap, bytes += pixel_bytes) {
        const auto weight = hn::Set(d, all_weights[weights + tap]);
        sum0 = add_tap(d, sum0, bytes, weight);
        sum1 = add_tap(d, sum1, bytes + source.stride, weight);
        sum2 = add_tap(d, sum2, bytes + 2 * source.stride, weight);
        sum3 = add_tap(d, sum3, bytes + 3 * source.stride, weight);
      }
      store_bytes(d, sum0, result + lane);
      store_bytes(d, sum1, result + row_bytes + lane);
      store_bytes(d, sum2, result + 2 * row_bytes + lane);
      store_bytes(d, sum3, result + 3 * row_bytes + lane);
    }
    result += kWidePixelBytes;
  }
}

void down(ByteRows source, int64_t bytes, const AxisTaps& taps, int64_t row, uint8_t* result) {
  const AxisTaps::Pixel pixel = taps.pixels[row];
  const int32_t* weights = taps.weights.data() + pixel.weights;
  const uint8_t* top = source.first + (pixel.first - taps.begin()) * source.stride;
  int64_t at = 0;
  const auto blend = [&](auto d) HWY_ATTR {
    for (const auto lanes = static_cast<int64_t>(hn::Lanes(d)); at + lanes <= bytes; at += lanes) {
      auto sum = hn::Set(d, kHalfWeight);
      for (int64_t tap = 0; tap < pixel.count; ++tap) {
        sum = add_tap(d, sum, top + tap * source.stride + at, hn::Set(d, weights[tap]));
      }
      store_bytes(d, sum, result + at);
    }
  };
  blend(hn::ScalableTag<int32_t>());
  blend(hn::CappedTag<int32_t, 1>());
}

}  // namespace tenscope::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenscope::detail {

HWY_EXPORT(across);
HWY_EXPORT(down);

void resample_across(ByteRows source, int64_t pixel_bytes, const AxisTaps& taps, uint8_t* result) {
  HWY_DYNAMIC_DISPATCH(across)(source, pixel_bytes, taps, result);
}

void resample_down(ByteRows source, int64_t bytes, const AxisTaps& taps, int64_t row,
                   uint8_t* result) {
  HWY_DYNAMIC_DISPATCH(down)(source, bytes, taps, row, result);
}

}  // namespace tenscope::detail
#endif
