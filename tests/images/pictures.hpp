// The pictures that tests/fixtures/make_images.py wrote.
#pragma once

#include <doctest/doctest.h>

#include <sstream>

#include "image/rgb_image.hpp"
#include "support/checks.hpp"

namespace tenscope::testing {

inline detail::RgbImage read_ppm(const std::filesystem::path& path) {
  std::istringstream file(read_bytes(path));
  std::string signature;
  int max_value = 0;
  detail::RgbImage image;
  file >> signature >> image.width >> image.height >> max_value;
  REQUIRE(max_value == 255);
  file.ignore();
  image.values.assign(std::istreambuf_iterator<char>(file), {});
  return image;
}

inline bool same_pixels(const detail::RgbImage& a, const detail::RgbImage& b) {
  return a.height == b.height && a.width == b.width && a.values == b.values;
}

}  // namespace tenscope::testing
