// Cameras store a photo as the sensor saw it, with a note on which way is up.
#pragma once

#include <string>
#include <string_view>

#include "image/rgb_image.hpp"

namespace tenscope::detail {

inline constexpr std::string_view kExifPrefix{"Exif\0\0", 6};

/// Where a file may keep its orientation. Either may be empty or malformed.
struct ImageMetadata {
  /// A TIFF structure, with or without `exif_prefix`.
  std::string exif;
  std::string xmp;
};

/// EXIF as ImageMagick puts it in a PNG text chunk: three lines of heading, then hexadecimal.
std::string exif_from_raw_profile(std::string_view text);

/// The orientation tag from EXIF, else from XMP, else 1, which is upright.
int64_t orientation_of(const ImageMetadata& metadata);

/// Values other than 2 to 8 leave the picture as it is.
RgbImage make_upright(RgbImage image, int64_t orientation);

}  // namespace tenscope::detail
