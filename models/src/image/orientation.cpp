#include "image/orientation.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

namespace tenscope::detail {
namespace {

std::optional<int64_t> exif_orientation(std::string_view tiff) {
  constexpr int64_t kOrientationTag = 0x0112;
  constexpr int64_t kShortType = 3;
  constexpr int64_t kLongType = 4;
  constexpr int64_t kEntryBytes = 12;

  while (tiff.starts_with(kExifPrefix)) tiff.remove_prefix(kExifPrefix.size());
  const bool big_endian = tiff.starts_with("MM");
  if (!big_endian && !tiff.starts_with("II")) return std::nullopt;
  // Past the end it gives 0, which is no entry count, tag or type.
  const auto number = [&](int64_t offset, int bytes) {
    int64_t value = 0;
    if (offset + bytes > std::ssize(tiff)) return value;
    for (int i = 0; i < bytes; ++i) {
      value = value * 256 + static_cast<uint8_t>(tiff[offset + (big_endian ? i : bytes - 1 - i)]);
    }
    return value;
  };

  const int64_t directory = number(4, 4);
  for (int64_t i = 0; i < number(directory, 2); ++i) {
    const int64_t entry = directory + 2 + i * kEntryBytes;
    if (number(entry, 2) != kOrientationTag) continue;
    const int64_t type = number(entry + 2, 2);
    if (type == kShortType) return number(entry + 8, 2);
    if (type == kLongType) return number(entry + 8, 4);
  }
  return std::nullopt;
}

std::optional<int64_t> xmp_orientation(std::string_view xmp) {
  for (const std::string_view lead : {"tiff:Orientation=\"", "tiff:Orientation>"}) {
    const size_t found = xmp.find(lead);
    if (found != std::string_view::npos && found + lead.size() < xmp.size()) {
      return xmp[found + lead.size()] - '0';
    }
  }
  return std::nullopt;
}

}  // namespace

std::string exif_from_raw_profile(std::string_view text) {
  for (int line = 0; line < 3; ++line) text.remove_prefix(text.find('\n') + 1);
  std::string digits(text);
  std::erase(digits, '\n');
  std::string bytes;
  for (size_t i = 0; i + 2 <= digits.size(); i += 2) {
    uint8_t byte = 0;
    if (std::from_chars(&digits[i], &digits[i] + 2, byte, 16).ec != std::errc()) break;
    bytes.push_back(static_cast<char>(byte));
  }
  return bytes;
}

int64_t orientation_of(const ImageMetadata& metadata) {
  if (const auto orientation = exif_orientation(metadata.exif)) return *orientation;
  return xmp_orientation(metadata.xmp).value_or(1);
}

RgbImage make_upright(RgbImage image, int64_t orientation) {
  if (orientation < 2 || orientation > 8) return image;
  // Each orientation reverses some of the stored axes, and from 5 on then swaps them.
  const bool swap_axes = orientation >= 5;
  const bool reverse_x = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool reverse_y =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;

  RgbImage upright = swap_axes ? RgbImage::black(image.width, image.height)
                               : RgbImage::black(image.height, image.width);
  for (int64_t y = 0; y < image.height; ++y) {
    for (int64_t x = 0; x < image.width; ++x) {
      const uint8_t* from =
          image.pixel(reverse_y ? image.height - 1 - y : y, reverse_x ? image.width - 1 - x : x);
      std::copy_n(from, RgbImage::kChannels, swap_axes ? upright.pixel(x, y) : upright.pixel(y, x));
    }
  }
  return upright;
}

}  // namespace tenscope::detail
