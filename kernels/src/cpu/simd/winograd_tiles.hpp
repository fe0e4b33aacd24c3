// The tiles into which a fast convolution cuts its result, and the products that each needs.
#pragma once

#include "cpu/cpu_queue.hpp"
#include "cpu/simd/simd_kernels.hpp"

namespace tenscope::detail::cpu {

/// A tile that the edge of the image cuts short needs fewer products. On a small image that saves
/// much, and tiles are then counted in an order that keeps those of each product together: the last
/// column of all images, the whole tiles, the last line, the corners.
class TileGrid {
 public:
  struct Corner {
    int64_t image, y, x;
  };

  /// `out` is the shape of the result. With a dilation, the pixels that lie that far apart are an
  /// image of their own. All such phases count as large as the first, so a corner may lie outside.
  TileGrid(const WinogradForm& form, const Shape& out, Size2d dilation = 1)
      : form_(form),
        dilation_(dilation),
        phases_(std::min(dilation.height, out[2]), std::min(dilation.width, out[3])),
        images_(out[0] * phases_.height * phases_.width),
        grid_(divide_up(out[2], dilation.height * form.side.height),
              divide_up(out[3], dilation.width * form.side.width)),
        whole_(grid_) {
    constexpr int64_t kMostSortedTiles = 64;
    if (form.edge_span == 0 || grid_.height * grid_.width > kMostSortedTiles) return;
    whole_ = {divide_up(out[2], dilation.height) / form.side.height,
              divide_up(out[3], dilation.width) / form.side.width};
  }

  int64_t size() const { return images_ * grid_.height * grid_.width; }
  int64_t width() const { return grid_.width; }
  bool is_line_by_line() const { return whole_ == grid_; }

  Corner corner_of(int64_t tile) const {
    for (const auto& [lines, columns] : regions()) {
      const int64_t per_image = lines.size() * columns.size();
      if (tile < images_ * per_image) {
        const int64_t place = tile % per_image;
        const Corner corner{tile / per_image,
                            (lines.begin + place / columns.size()) * form_.side.height,
                            (columns.begin + place % columns.size()) * form_.side.width};
        if (dilation_ == 1) return corner;
        const int64_t line = corner.image / phases_.width;
        return {line / phases_.height, corner.y * dilation_.height + line % phases_.height,
                corner.x * dilation_.width + corner.image % phases_.width};
      }
      tile -= images_ * per_image;
    }
    return {images_, 0, 0};
  }

  /// Those of `tiles` that need the product at `position`. There may be none.
  Range needing(int64_t position, Range tiles) const {
    if (is_line_by_line()) return tiles;
    const int64_t last_column = images_ * whole_.height * (grid_.width - whole_.width);
    const int64_t below = images_ * whole_.height * grid_.width;
    const int64_t corners = below + images_ * (grid_.height - whole_.height) * whole_.width;
    const bool far_line = position / form_.span.width >= form_.edge_span.height;
    const bool far_column = position % form_.span.width >= form_.edge_span.width;
    const int64_t begin = std::max(tiles.begin, far_column ? last_column : 0);
    const int64_t end = far_line ? below : far_column ? corners : size();
    return {begin, std::max(begin, std::min(tiles.end, end))};
  }

  /// Of all tiles and positions.
  int64_t products() const {
    int64_t count = 0;
    for (int64_t p = 0; p < form_.positions; ++p) count += needing(p, {0, size()}).size();
    return count;
  }

 private:
  std::array<std::pair<Range, Range>, 4> regions() const {
    const Range top{0, whole_.height};
    const Range bottom{whole_.height, grid_.height};
    const Range left{0, whole_.width};
    const Range right{whole_.width, grid_.width};
    return {{{top, right}, {top, left}, {bottom, left}, {bottom, right}}};
  }

  WinogradForm form_;
  Size2d dilation_;
  Size2d phases_;
  int64_t images_;
  Size2d grid_;
  /// The tiles before those that are treated as cut short.
  Size2d whole_;
};

}  // namespace tenscope::detail::cpu
