// Ops that read an image at other places than its pixels' own.
#pragma once

#include "tenscope/detail/op.hpp"

namespace tenscope::detail {

/// For images [batch, channels, height, width]: each line and column of the result is a weighted
/// sum of a few of the image's. A side's taps are i32 [outputs, taps], all within the image, and
/// those of one output are neighbours or equal. Without weights there is one tap, which is copied,
/// and the image may hold any type. Both sides have weights, or neither has.
struct ResampleOp final : Op {
  enum Input : uint8_t { kX, kLines, kColumns, kLineWeights, kColumnWeights };
  /// "resize" or "pad"
  explicit ResampleOp(std::string_view name) : purpose(name) {}
  std::string_view purpose;

  std::string_view kind() const override { return purpose; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
};

struct GridSampling {
  enum class Filter : uint8_t { linear, nearest, cubic };
  enum class Border : uint8_t { zeros, edge, reflection };
  Filter filter = Filter::linear;
  Border border = Border::zeros;
  /// Whether -1 and 1 are the centres of the outer pixels, and not their edges.
  bool align_corners = false;
};

/// Inputs: x [batch, channels, sizes...] with 1 to 3 sizes, and a grid [batch, points..., sizes] of
/// places from -1 to 1, the innermost axis first. The result is [batch, channels, points...].
struct GridSampleOp final : Op {
  explicit GridSampleOp(const GridSampling& value) : how(value) {}
  GridSampling how;

  std::string_view kind() const override { return "grid_sample"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

/// Inputs: images, boxes [count, 4] as left, top, right and bottom, and each box's image as i64.
struct RoiAlignOp final : Op {
  int64_t height = 1;
  int64_t width = 1;
  /// The samples along a side of a bin. 0 takes one for each pixel that it spans.
  int64_t samples = 0;
  float scale = 1;
  /// Whether pixels' centres lie at halves. If not, a box is at least one pixel wide.
  bool aligned = true;
  bool takes_max = false;

  std::string_view kind() const override { return "roi_align"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

}  // namespace tenscope::detail
