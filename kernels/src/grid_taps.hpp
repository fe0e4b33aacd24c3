// The pixels that a place of a `GridSampleOp` reads along one axis.
#pragma once

#include <cmath>

#include "anywhere.hpp"
#include "tenscope/detail/ops/sampling.hpp"

namespace tenscope::detail {

class GridTaps {
 public:
  GridTaps() = default;

  TENSCOPE_ANYWHERE GridTaps(const GridSampling& how, float place, int64_t size)
      : how_(how), size_(static_cast<float>(size)) {
    float at = how.align_corners ? (place + 1) / 2 * (size_ - 1) : ((place + 1) * size_ - 1) / 2;
    // A cubic filter's taps meet the border one by one.
    if (how.filter != GridSampling::Filter::cubic) at = within_border(at);
    const bool is_nearest = how.filter == GridSampling::Filter::nearest;
    const float whole = is_nearest ? rintf(at) : floorf(at);
    count = is_nearest ? 1 : how.filter == GridSampling::Filter::linear ? 2 : 4;
    first_ = count == 4 ? whole - 1 : whole;
    offset_ = at - first_;
  }

  /// -1 where it reads zero.
  TENSCOPE_ANYWHERE int64_t index(int tap) const {
    float at = first_ + static_cast<float>(tap);
    if (count == 4) at = within_border(at);
    return at >= 0 && at < size_ ? static_cast<int64_t>(at) : -1;
  }

  TENSCOPE_ANYWHERE float weight(int tap) const {
    constexpr float kA = -0.75F;
    const float d = fabsf(offset_ - static_cast<float>(tap));
    if (count < 4) return count == 1 ? 1 : 1 - d;
    return d <= 1 ? ((kA + 2) * d - (kA + 3)) * d * d + 1 : (((d - 5) * d + 8) * d - 4) * kA;
  }

  /// As made by default, it is the one pixel of an axis that the image lacks.
  int count = 1;

 private:
  TENSCOPE_ANYWHERE float within_border(float at) const {
    if (how_.border == GridSampling::Border::zeros) return at;
    if (how_.border == GridSampling::Border::reflection) {
      const float low = how_.align_corners ? 0 : -0.5F;
      const float span = how_.align_corners ? size_ - 1 : size_;
      const float distance = fabsf(at - low);
      const float phase = span > 0 ? distance - 2 * span * floorf(distance / (2 * span)) : 0;
      at = low + (phase > span ? 2 * span - phase : phase);
    }
    return fminf(fmaxf(at, 0), size_ - 1);
  }

  GridSampling how_;
  float size_ = 1;
  float first_ = 0;
  float offset_ = 0;
};

}  // namespace tenscope::detail
