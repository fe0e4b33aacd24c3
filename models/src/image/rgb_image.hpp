// A picture in memory.
#pragma once

#include <cstdint>
#include <vector>

#include "tenscope/image.hpp"

namespace tenscope::detail {

/// Rows from the top, without padding; red, green and blue in a byte each.
struct RgbImage {
  static constexpr int64_t kChannels = 3;

  int64_t height = 0;
  int64_t width = 0;
  std::vector<uint8_t> values;

  static RgbImage black(int64_t rows, int64_t columns) {
    return {rows, columns, std::vector<uint8_t>(rows * columns * kChannels)};
  }
  Pixels pixels() const { return {values, height, width}; }
  uint8_t* pixel(int64_t y, int64_t x) { return &values[(y * width + x) * kChannels]; }
  const uint8_t* pixel(int64_t y, int64_t x) const { return &values[(y * width + x) * kChannels]; }
};

}  // namespace tenscope::detail
