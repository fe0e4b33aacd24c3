// Kernels that read an image between its pixels. An item is one element of a dense result.
#pragma once

#include "cuda/elements/indexing.hpp"
#include "grid_taps.hpp"

namespace tenscope::detail::cuda {

/// The operands are those of a `ResampleOp`. The walk gives the start of the image's plane, the
/// line and the column.
struct Resample {
  Walk walk;
  int64_t line_stride = 0, column_stride = 0;
  int64_t line_taps = 1, column_taps = 1;
  Destination out;
  Source in[5];

  constexpr int64_t items() const { return walk.items; }
};

/// The walk gives the start of the image's plane, and the place in the grid.
struct GridSample {
  GridSampling how;
  Walk walk;
  int axes = 0;
  /// Innermost first.
  int64_t sizes[3] = {}, strides[3] = {};
  Destination out;
  Source in[2];

  constexpr int64_t items() const { return walk.items; }
};

using SamplingKernels = KernelList<Resample, GridSample>;

#ifdef __CUDACC__

TENSCOPE_DEVICE void run(const Resample& resample, General form, int64_t item) {
  const auto& [x, lines, columns, line_weights, column_weights] = resample.in;
  const auto at = resample.walk.offsets(item);
  const auto source = [&](int64_t line, int64_t column) {
    return at.of[0] + load_integer(lines, line) * resample.line_stride +
           load_integer(columns, column) * resample.column_stride;
  };
  if (line_weights.data == nullptr) {
    return move_element(x, source(at.of[1], at.of[2]), resample.out, item);
  }
  float sum = 0;
#pragma unroll 1
  for (int64_t tap = 0; tap < resample.line_taps * resample.column_taps; ++tap) {
    const int64_t line = at.of[1] * resample.line_taps + tap / resample.column_taps;
    const int64_t column = at.of[2] * resample.column_taps + tap % resample.column_taps;
    sum += load_one(form, x, source(line, column)) * load_one(form, line_weights, line) *
           load_one(form, column_weights, column);
  }
  store(form, resample.out, item, {sum});
}

TENSCOPE_DEVICE void run(const GridSample& sample, General form, int64_t item) {
  const auto at = sample.walk.offsets(item);
  const auto along = [&](int axis) {
    if (axis >= sample.axes) return GridTaps();
    return GridTaps(sample.how, load_one(form, sample.in[1], at.of[1] + axis), sample.sizes[axis]);
  };
  const GridTaps across = along(0);
  const GridTaps down = along(1);
  const GridTaps deep = along(2);
  float sum = 0;
#pragma unroll 1
  for (int tap = 0; tap < across.count * down.count * deep.count; ++tap) {
    const int i = tap % across.count;
    const int j = tap / across.count % down.count;
    const int k = tap / across.count / down.count;
    const int64_t x = across.index(i);
    const int64_t y = down.index(j);
    const int64_t z = deep.index(k);
    if ((x | y | z) < 0) continue;
    const int64_t from =
        at.of[0] + x * sample.strides[0] + y * sample.strides[1] + z * sample.strides[2];
    sum += load_one(form, sample.in[0], from) * across.weight(i) * down.weight(j) * deep.weight(k);
  }
  store(form, sample.out, item, {sum});
}

#endif

}  // namespace tenscope::detail::cuda
