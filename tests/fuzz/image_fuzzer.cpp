// A photo, from its file to a model's input, and its metadata alone.
#include <zlib.h>

#include <cmath>
#include <utility>
#include <vector>

#include "file_kind.hpp"
#include "image/decode.hpp"
#include "image/orientation.hpp"
#include "target.hpp"

namespace tenscope::testing {
namespace {

using namespace detail;

uint64_t big_endian(std::string_view bytes, size_t offset, size_t count) {
  uint64_t value = 0;
  for (const char byte : bytes.substr(std::min(offset, bytes.size()), count)) {
    value = value << 8 | static_cast<uint8_t>(byte);
  }
  return value;
}

// Pictures of such sizes are allowed, but would take all the time.
bool is_slow(uint64_t height, uint64_t width) {
  return height * width > 20'000 && height * width <= 250'000'000;
}

bool claims_a_slow_size(std::string_view file) {
  if (file.starts_with(kPngSignature)) {
    // libpng lets unknown chunks come before the header.
    const size_t header = std::min(file.find("IHDR"), file.size());
    return is_slow(big_endian(file, header + 4, 4), big_endian(file, header + 8, 4));
  }
  for (size_t at = file.find('\xff'); at < file.size(); at = file.find('\xff', at + 1)) {
    const uint64_t marker = big_endian(file, at + 1, 1);
    const bool starts_frame =
        marker >> 4 == 0xc && marker != 0xc4 && file.substr(at).size() > 4 && file[at + 4] == 8;
    if (starts_frame && is_slow(big_endian(file, at + 5, 2), big_endian(file, at + 7, 2))) {
      return true;
    }
  }
  return false;
}

// Otherwise libpng would turn nearly every changed chunk away.
std::string with_right_checksums(std::string png) {
  for (size_t at = kPngSignature.size(); at + 12 <= png.size();) {
    const size_t end = at + 8 + big_endian(png, at, 4);
    if (end + 4 > png.size()) break;
    const auto sum = crc32(0, reinterpret_cast<const Bytef*>(&png[at + 4]), end - at - 4);
    for (size_t i = 0; i < 4; ++i) png[end + i] = static_cast<char>(sum >> (24 - 8 * i));
    at = end + 4;
  }
  return png;
}

Preprocessing preprocessing_from(uint64_t bits) {
  const auto take = [&](uint64_t choices) {
    return static_cast<int>(std::exchange(bits, bits / choices) % choices);
  };
  return {.size = {1 + take(12), 1 + take(12)},
          .crop_fraction = (1 + take(100)) / 100.0,
          .squash = take(2) == 0,
          .filter = static_cast<Preprocessing::Filter>(take(4))};
}

}  // namespace

void fuzz(std::string_view input) {
  const std::string bytes(input);
  orientation_of({.exif = bytes, .xmp = bytes});
  if (input.starts_with('\n')) orientation_of({.exif = exif_from_raw_profile(input)});
  if (claims_a_slow_size(input)) return;

  const auto path = scratch().write(
      "photo", input.starts_with(kPngSignature) ? with_right_checksums(bytes) : bytes);
  accepts([&] {
    const RgbImage image = decode_image(InputFile(path));
    const Preprocessing preprocessing = preprocessing_from(std::hash<std::string>{}(bytes));
    std::vector<float> planes(3 * preprocessing.size.height * preprocessing.size.width, NAN);
    const auto [height, width] = preprocessing.size;
    Preprocessor{preprocessing}(image.pixels(), Tensor::wrap({3, height, width}, planes));
    for (const float value : planes) require(std::isfinite(value), "a pixel is no number");
  });
}

}  // namespace tenscope::testing
