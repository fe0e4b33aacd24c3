#include "image/preprocess.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

constexpr int64_t kMaxSize = 16384;
constexpr double kMinCropFraction = 0.01;

template <class Value>
void require(bool holds, std::string_view field, const Value& value, std::string_view rule) {
  if (holds) return;
  throw InvalidInput(
      fmt::format("image preprocessing: {} is {}, but must be {}", field, value, rule));
}

/// floor(size / crop_fraction). A fraction such as 224/232 may have been rounded up on its way
/// here, which must not cost a pixel.
int64_t before_crop(int64_t size, double crop_fraction) {
  constexpr double kFloatError = 1e-7;
  return static_cast<int64_t>(static_cast<double>(size) / crop_fraction * (1 + kFloatError));
}

/// As Python rounds: halves go to the even neighbour.
int64_t round_to_even(double value) { return std::llround(value - std::remainder(value, 1.0)); }

/// The smallest size with the picture's aspect ratio that covers `box`.
Size2d cover(Size2d picture, Size2d box) {
  if (box.height == box.width) {
    // torchvision's Resize rounds the long side down.
    const int64_t short_side = std::min(picture.height, picture.width);
    return {box.height * picture.height / short_side, box.width * picture.width / short_side};
  }
  // timm's ResizeKeepRatio rounds it to the nearest.
  const auto height = static_cast<double>(picture.height);
  const auto width = static_cast<double>(picture.width);
  const double ratio =
      std::min(height / static_cast<double>(box.height), width / static_cast<double>(box.width));
  return {round_to_even(height / ratio), round_to_even(width / ratio)};
}

AxisWindow centred(int64_t scaled, int64_t count) {
  return {scaled, round_to_even(static_cast<double>(scaled - count) / 2), count};
}

}  // namespace

void check_preprocessing(const Preprocessing& preprocessing) {
  const auto& [size, crop_fraction, squash, filter, rescale, means, deviations] = preprocessing;
  require(std::min(size.height, size.width) >= 1 && std::max(size.height, size.width) <= kMaxSize,
          "size", fmt::format("{}x{}", size.height, size.width),
          fmt::format("from 1 to {} on each side", kMaxSize));
  require(crop_fraction >= kMinCropFraction && crop_fraction <= 1, "crop_fraction", crop_fraction,
          fmt::format("from {} to 1", kMinCropFraction));
  require(filter <= Preprocessing::Filter::lanczos, "filter", static_cast<int>(filter),
          "nearest, bilinear, bicubic or lanczos");
  require(std::isfinite(rescale) && rescale > 0, "rescale", rescale, "finite and above 0");
  for (const float mean : means) require(std::isfinite(mean), "mean", mean, "finite");
  for (const float deviation : deviations) {
    require(std::isfinite(deviation) && deviation > 0, "std", deviation, "finite and above 0");
  }
}

ResizeWindow centre_window(Size2d picture, const Preprocessing& preprocessing) {
  const Size2d size = preprocessing.size;
  const Size2d box(before_crop(size.height, preprocessing.crop_fraction),
                   before_crop(size.width, preprocessing.crop_fraction));
  const Size2d scaled = preprocessing.squash ? box : cover(picture, box);
  return {centred(scaled.height, size.height), centred(scaled.width, size.width)};
}

}  // namespace tenscope::detail
