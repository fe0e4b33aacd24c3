#include "tenscope/detail/ops/sampling.hpp"

#include "ops/checks.hpp"

namespace tenscope::detail {

ResultTypes ResampleOp::infer(Inputs inputs) const {
  const Tensor& x = inputs[kX];
  require_rank(kind(), "x", x, 4, "[batch, channels, height, width]");
  if (x.size(2) * x.size(3) == 0) reject(kind(), "x has no pixels: {}", to_string(x.shape()));
  return {x.dtype(), {x.size(0), x.size(1), inputs[kLines].size(0), inputs[kColumns].size(0)}};
}

// One side after the other.
Cost ResampleOp::cost(Inputs inputs, const Shape& output) const {
  if (!inputs[kLineWeights].defined()) return {};
  const int64_t widened = Shape{output[0], output[1], inputs[kX].size(2), output[3]}.elements();
  return {0, saturating_product(widened, 2 * inputs[kColumns].size(1) - 1) +
                 saturating_product(output.elements(), 2 * inputs[kLines].size(1) - 1)};
}

ResultTypes GridSampleOp::infer(Inputs inputs) const {
  const Shape& x = inputs[0].shape();
  const Shape& grid = inputs[1].shape();
  if (x.rank() < 3 || x.rank() > 5 || grid.rank() != x.rank() || grid[0] != x[0] ||
      grid[-1] != x.rank() - 2 || sub_shape(x, 2, x.rank()).elements() == 0) {
    reject(kind(), "the grid {} does not suit x, which is {}", to_string(grid), to_string(x));
  }
  Shape shape{x[0], x[1]};
  for (const int64_t size : sub_shape(grid, 1, grid.rank() - 1)) shape.push_back(size);
  return {inputs[0].dtype(), shape};
}

Cost GridSampleOp::cost(Inputs /*inputs*/, const Shape& output) const {
  using enum GridSampling::Filter;
  const int64_t side = how.filter == nearest ? 1 : how.filter == linear ? 2 : 4;
  int64_t taps = 1;
  for (int axis = 2; axis < output.rank(); ++axis) taps *= side;
  return {0, output.elements() * (2 * taps - 1)};
}

std::string GridSampleOp::attributes() const {
  return fmt::format("{} {} {}", static_cast<int>(how.filter), static_cast<int>(how.border),
                     how.align_corners);
}

ResultTypes RoiAlignOp::infer(Inputs inputs) const {
  require_rank(kind(), "x", inputs[0], 4, "[batch, channels, height, width]");
  const Shape& x = inputs[0].shape();
  if (x[2] * x[3] == 0) reject(kind(), "x has no pixels: {}", to_string(x));
  require_rank(kind(), "the batch indices", inputs[2], 1, "[boxes]");
  require_shape(kind(), "the boxes", inputs[1], {inputs[2].size(0), 4});
  return {inputs[0].dtype(), {inputs[2].size(0), x[1], height, width}};
}

// Where the boxes decide how many samples there are, the least: one.
Cost RoiAlignOp::cost(Inputs /*inputs*/, const Shape& output) const {
  return {0, saturating_product(8 * output.elements(), std::max<int64_t>(samples * samples, 1))};
}

std::string RoiAlignOp::attributes() const {
  return fmt::format("{} {} {} {} {} {}", height, width, samples, scale, aligned, takes_max);
}

}  // namespace tenscope::detail
