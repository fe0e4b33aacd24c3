// Antialiased resizing that gives the same bytes as Pillow, which the models were trained with.
#pragma once

#include "image/rgb_image.hpp"
#include "tenscope/image.hpp"

namespace tenscope::detail {

/// An axis is scaled to `scaled` pixels, of which `count` are kept, starting at `first`.
struct AxisWindow {
  int64_t scaled = 0;
  int64_t first = 0;
  int64_t count = 0;
  friend bool operator==(const AxisWindow&, const AxisWindow&) = default;
};

struct ResizeWindow {
  AxisWindow rows;
  AxisWindow columns;
};

/// Computes only the pixels in the window, so the scaled picture may be of any size.
RgbImage resize(const RgbImage& image, const ResizeWindow& window, Preprocessing::Filter filter);

}  // namespace tenscope::detail
