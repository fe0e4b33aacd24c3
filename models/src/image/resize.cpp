#include "image/resize.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace tenscope::detail {
namespace {

using Filter = Preprocessing::Filter;

/// Weights are fixed-point. With 8 bits for the pixel and 2 for overshoot, sums fit in 32 bits.
constexpr int kWeightBits = 22;
constexpr int32_t kUnitWeight = 1 << kWeightBits;

/// An output pixel is a weighted sum of the input pixels from `first` on.
struct Taps {
  int64_t first = 0;
  std::vector<int32_t> weights;
};

/// A function of the distance from the centre, for distances below `radius`.
struct Kernel {
  double radius;
  double (*at)(double distance);
};

double triangle(double x) { return 1 - x; }

/// Keys' cubic with a = -1/2.
double cubic(double x) {
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : -0.5 * (((x - 5) * x + 8) * x - 4);
}

double sinc(double x) {
  const double angle = x * std::numbers::pi;
  return x == 0 ? 1 : std::sin(angle) / angle;
}

double lanczos3(double x) { return sinc(x) * sinc(x / 3); }

Kernel kernel_of(Filter filter) {
  if (filter == Filter::bicubic) return {2, cubic};
  if (filter == Filter::lanczos) return {3, lanczos3};
  return {1, triangle};
}

std::vector<Taps> nearest_taps(int64_t length, const AxisWindow& window) {
  const double step = static_cast<double>(length) / static_cast<double>(window.scaled);
  // Pillow adds the steps up, and its rounding decides the centres that fall between two pixels.
  // We do the same, from a bounded distance before the window.
  constexpr int64_t kMaxLead = 1 << 20;
  const int64_t start = std::max<int64_t>(window.first - kMaxLead, 0);
  double centre = (static_cast<double>(start) + 0.5) * step;
  std::vector<Taps> taps;
  for (int64_t i = start; i < window.first + window.count; ++i, centre += step) {
    if (i < window.first) continue;
    taps.push_back({std::min(static_cast<int64_t>(centre), length - 1), {kUnitWeight}});
  }
  return taps;
}

Taps taps_around(double centre, double stretch, const Kernel& kernel, int64_t length) {
  const auto edge = [&](double offset) {
    return std::clamp<int64_t>(std::llround(centre + offset), 0, length);
  };
  Taps taps{.first = edge(-kernel.radius * stretch)};
  std::vector<double> weights;
  for (int64_t i = taps.first; i < edge(kernel.radius * stretch); ++i) {
    const double distance = std::abs(static_cast<double>(i) - centre + 0.5) / stretch;
    weights.push_back(distance < kernel.radius ? kernel.at(distance) : 0);
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (const double weight : weights) {
    taps.weights.push_back(static_cast<int32_t>(std::lround(weight / total * kUnitWeight)));
  }
  return taps;
}

std::vector<Taps> axis_taps(int64_t length, const AxisWindow& window, Filter filter) {
  if (filter == Filter::nearest) return nearest_taps(length, window);
  const double step = static_cast<double>(length) / static_cast<double>(window.scaled);
  std::vector<Taps> taps;
  taps.reserve(window.count);
  for (int64_t i = window.first; i < window.first + window.count; ++i) {
    // Shrinking widens the kernel, so that every input pixel counts.
    taps.push_back(taps_around((static_cast<double>(i) + 0.5) * step, std::max(step, 1.0),
                               kernel_of(filter), length));
  }
  return taps;
}

/// The input pixels that an axis reads.
struct Range {
  int64_t first;
  int64_t count;
};

Range range_of(const std::vector<Taps>& taps) {
  const int64_t end = taps.back().first + std::ssize(taps.back().weights);
  return {taps.front().first, end - taps.front().first};
}

/// Blends the pixels at `from`, `stride` bytes apart, into the one at `to`.
void blend(const uint8_t* from, int64_t stride, const std::vector<int32_t>& weights, uint8_t* to) {
  std::array<int32_t, RgbImage::kChannels> sums{};
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    for (int64_t c = 0; c < RgbImage::kChannels; ++c) sums[c] += weights[i] * from[i * stride + c];
  }
  for (const int32_t sum : sums) {
    *to++ = static_cast<uint8_t>(std::clamp((sum + kUnitWeight / 2) >> kWeightBits, 0, 255));
  }
}

/// Resamples the given rows along x. The image's column 0 is column `origin` of the taps.
RgbImage resample_x(const RgbImage& image, const std::vector<Taps>& taps, Range rows,
                    int64_t origin) {
  RgbImage result = RgbImage::black(rows.count, std::ssize(taps));
  for (int64_t y = 0; y < result.height; ++y) {
    for (int64_t x = 0; x < result.width; ++x) {
      blend(image.pixel(rows.first + y, taps[x].first - origin), RgbImage::kChannels,
            taps[x].weights, result.pixel(y, x));
    }
  }
  return result;
}

/// Resamples the given columns along y. The image's row 0 is row `origin` of the taps.
RgbImage resample_y(const RgbImage& image, const std::vector<Taps>& taps, Range columns,
                    int64_t origin) {
  RgbImage result = RgbImage::black(std::ssize(taps), columns.count);
  for (int64_t y = 0; y < result.height; ++y) {
    for (int64_t x = 0; x < result.width; ++x) {
      blend(image.pixel(taps[y].first - origin, columns.first + x),
            image.width * RgbImage::kChannels, taps[y].weights, result.pixel(y, x));
    }
  }
  return result;
}

}  // namespace

RgbImage resize(const RgbImage& image, const ResizeWindow& window, Filter filter) {
  const std::vector<Taps> y_taps = axis_taps(image.height, window.rows, filter);
  const std::vector<Taps> x_taps = axis_taps(image.width, window.columns, filter);
  // The first pass rounds to bytes, so the order shows in the result. This is the order of
  // Pillow 13, and it keeps the intermediate of a tall picture small.
  const int64_t rows_lost = image.height - window.rows.scaled;
  const int64_t columns_lost = image.width - window.columns.scaled;
  if (rows_lost > 0 && rows_lost > 2 * columns_lost) {
    const Range columns = range_of(x_taps);
    const RgbImage half = resample_y(image, y_taps, columns, 0);
    return resample_x(half, x_taps, {0, half.height}, columns.first);
  }
  const Range rows = range_of(y_taps);
  const RgbImage half = resample_x(image, x_taps, rows, 0);
  return resample_y(half, y_taps, {0, half.width}, rows.first);
}

}  // namespace tenscope::detail
