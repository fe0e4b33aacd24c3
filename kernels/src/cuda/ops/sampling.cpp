// Resizing, padding from the image itself, and sampling at a grid's places.
#include "cuda/ops/algorithms.hpp"
#include "cuda/ops/binding.hpp"

namespace tenscope::detail::cuda {
namespace {

// From each element of the result to the start of its image's channel.
Placement planes_of(const Tensor& x) {
  Placement planes{x.strides()};
  for (int axis = 2; axis < x.rank(); ++axis) planes.strides[axis] = 0;
  return planes;
}

Kernel build_resample(const ResampleOp& /*op*/, Operands& operands, const Target& /*target*/) {
  const Tensor& x = operands.inputs[ResampleOp::kX];
  const Resample resample{.line_stride = x.strides()[2],
                          .column_stride = x.strides()[3],
                          .line_taps = operands.inputs[ResampleOp::kLines].size(1),
                          .column_taps = operands.inputs[ResampleOp::kColumns].size(1)};
  return walking(resample, operands, order_of(x), {planes_of(x), {{0, 0, 1, 0}}, {{0, 0, 0, 1}}});
}

Kernel build_grid_sample(const GridSampleOp& op, Operands& operands, const Target& /*target*/) {
  operands.require_row_major(1, operands.inputs[1].dtype());
  const Tensor& x = operands.inputs[0];
  const Shape& grid = operands.inputs[1].strides();
  GridSample sample{.how = op.how, .axes = x.rank() - 2};
  Placement places{{grid[0], 0}};
  for (int axis = 0; axis < sample.axes; ++axis) {
    sample.sizes[axis] = x.size(-1 - axis);
    sample.strides[axis] = x.strides()[-1 - axis];
    places.strides.push_back(grid[axis + 1]);
  }
  return walking(sample, operands, order_of(x), {planes_of(x), places});
}

}  // namespace

void add_sampling(Algorithms& table) {
  table.add<ResampleOp>({"resample", build_resample, Accepts::anything});
  table.add<GridSampleOp>({"grid_sample", build_grid_sample});
}

}  // namespace tenscope::detail::cuda
