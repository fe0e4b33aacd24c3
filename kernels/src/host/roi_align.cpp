// Pools bilinear samples from each bin of each box.
#include <fmt/format.h>

#include <cmath>

#include "host/host_ops.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

// The two pixels of a sample along one side. Both weights are 0 outside the image.
struct Between {
  int64_t low = 0, high = 0;
  float low_weight = 0, high_weight = 0;
};

// Bin by bin.
std::vector<Between> samples_along(const RoiAlignOp& op, float from, float to, int64_t bins,
                                   int64_t size) {
  constexpr float kMostSamples = 4096;
  const float start = from * op.scale - (op.aligned ? 0.5F : 0);
  const float length = op.aligned ? (to - from) * op.scale : std::max((to - from) * op.scale, 1.0F);
  const float bin = length / static_cast<float>(bins);
  const float count = op.samples > 0 ? static_cast<float>(op.samples) : std::ceil(bin);
  if (!(count <= kMostSamples)) {
    throw InvalidInput(
        fmt::format("roi_align: a box from {} to {} needs too many samples", from, to));
  }
  const auto per_bin = static_cast<int64_t>(std::max(count, 0.0F));
  std::vector<Between> samples(bins * per_bin);
  for (int64_t i = 0; i < std::ssize(samples); ++i) {
    float at = start + (static_cast<float>(i) + 0.5F) * bin / count;
    if (!(at >= -1 && at <= static_cast<float>(size))) continue;
    at = std::clamp(at, 0.0F, static_cast<float>(size - 1));
    const int64_t low = std::min(static_cast<int64_t>(at), size - 1);
    const float part = at - static_cast<float>(low);
    samples[i] = {low, std::min(low + 1, size - 1), 1 - part, part};
  }
  return samples;
}

// As the standard has it, a maximum is over the weighted pixels, not over their sums.
float pool_bin(const float* plane, int64_t width, std::span<const Between> ys,
               std::span<const Between> xs, bool takes_max) {
  if (ys.empty() || xs.empty()) return 0;
  float total = takes_max ? -INFINITY : 0;
  for (const Between& y : ys) {
    for (const Between& x : xs) {
      const float a = y.low_weight * x.low_weight * plane[y.low * width + x.low];
      const float b = y.low_weight * x.high_weight * plane[y.low * width + x.high];
      const float c = y.high_weight * x.low_weight * plane[y.high * width + x.low];
      const float d = y.high_weight * x.high_weight * plane[y.high * width + x.high];
      total = takes_max ? std::max({total, a, b, c, d}) : total + ((a + b) + (c + d));
    }
  }
  return takes_max ? total : total / static_cast<float>(ys.size() * xs.size());
}

}  // namespace

HostFunction host_function(const RoiAlignOp& op, Inputs inputs) {
  return [op, x = inputs[0].shape(), boxes = inputs[1].size(0)](const Launch& launch) {
    float* out = launch.output();
    for (int64_t i = 0; i < boxes; ++i) {
      const int64_t image = launch.input<int64_t>(2)[i];
      if (image < 0 || image >= x[0]) {
        throw InvalidInput(fmt::format("roi_align: there is no image {} among {}", image, x[0]));
      }
      const float* box = launch.input(1) + 4 * i;
      const std::vector<Between> ys = samples_along(op, box[1], box[3], op.height, x[2]);
      const std::vector<Between> xs = samples_along(op, box[0], box[2], op.width, x[3]);
      const size_t down = ys.size() / op.height;
      const size_t across = xs.size() / op.width;
      for (int64_t channel = 0; channel < x[1]; ++channel) {
        const float* plane = launch.input(0) + (image * x[1] + channel) * x[2] * x[3];
        for (int64_t row = 0; row < op.height; ++row) {
          for (int64_t column = 0; column < op.width; ++column) {
            *out++ = pool_bin(plane, x[3], std::span(ys).subspan(row * down, down),
                              std::span(xs).subspan(column * across, across), op.takes_max);
          }
        }
      }
    }
  };
}

}  // namespace tenscope::detail
