// Pooling, in either layout of images.
#include <cmath>
#include <functional>

#include "cpu/algorithms.hpp"
#include "cpu/cpu_queue.hpp"
#include "cpu/row_combiner.hpp"

namespace tenscope::detail::cpu {
namespace {

template <class T, class Combine>
Kernel pool_kernel(const Pool2dOp& op, Operands& operands, Combine combine) {
  operands.require(0, channels_last(), operands.output().dtype);
  const auto run = [op, combine, in = operands.inputs[0].shape(),
                    out = operands.output().shape](const Launch& launch) {
    const int64_t channels = in[1];
    const int64_t window = op.window.height * op.window.width;
    for_each_item(launch, out[0] * out[2], out[3] * channels * window, [&](int64_t line) {
      const T* image = launch.input<T>(0) + line / out[2] * in[2] * in[3] * channels;
      T* result = launch.output<T>() + line * out[3] * channels;
      const int64_t top = line % out[2] * op.stride.height - op.padding.height;
      const Range ys{std::max<int64_t>(top, 0), std::min(top + op.window.height, in[2])};
      for (int64_t column = 0; column < out[3]; ++column) {
        const int64_t left = column * op.stride.width - op.padding.width;
        const Range xs{std::max<int64_t>(left, 0), std::min(left + op.window.width, in[3])};
        RowCombiner combiner(combine, std::span(result + column * channels, channels));
        for (int64_t y = ys.begin; y < ys.end; ++y) {
          for (int64_t x = xs.begin; x < xs.end; ++x)
            combiner.add(image + (y * in[3] + x) * channels);
        }
        combiner.finish(scale_of(op.reduction, window));
      }
    });
  };
  return {run, channels_last()};
}

// Row-major images stay so. The lines of a window are combined first. That line is then dealt out
// into one row for each phase of the stride, in which each column of the window is contiguous.
Kernel pool_planes(const Pool2dOp& op, Operands& operands, const Target& target) {
  operands.require_row_major(0);
  const Shape in = operands.inputs[0].shape();
  const Shape out = operands.output().shape;
  const int64_t step = op.stride.width;
  const int64_t length = out[3] + (op.window.width - 1) / step;
  const int64_t padded = std::max(length * step, op.padding.width + in[3]);
  const Split lines(out[0] * out[1] * out[2], 1, divide_up(in.elements(), kTaskElements));
  ScratchLayout scratch;
  const auto run = [=, combine = std::bind_front(target.rows.combine, op.reduction),
                    joined = scratch.add<float>(padded, target.threads),
                    dealt =
                        scratch.add<float>(length * step, target.threads)](const Launch& launch) {
    parallel_for(launch, lines.parts(), [&](int64_t task, int worker) {
      float* whole = joined.in(launch, worker);
      float* __restrict phases = dealt.in(launch, worker);
      const auto deal = [&](auto stride) {
        for (int64_t x = 0; x < length; ++x) {
          for (int64_t k = 0; k < stride; ++k) phases[k * length + x] = whole[x * stride + k];
        }
      };
      std::fill_n(whole, padded, op.reduction == Reduction::max ? -INFINITY : 0);
      for (int64_t line = lines[task].begin; line < lines[task].end; ++line) {
        const float* plane = launch.input(0) + line / out[2] * in[2] * in[3];
        const int64_t top = line % out[2] * op.stride.height - op.padding.height;
        RowCombiner<float, decltype(combine)> down(combine,
                                                   row_at(whole + op.padding.width, in[3]));
        for (int64_t y = std::max<int64_t>(top, 0); y < std::min(top + op.window.height, in[2]);
             ++y)
          down.add(plane + y * in[3]);
        down.finish(1);
        if (step == 2) deal(std::integral_constant<int64_t, 2>());
        if (step > 2) deal(step);
        RowCombiner<float, decltype(combine)> across(
            combine, row_at(launch.output() + line * out[3], out[3]));
        for (int64_t x = 0; x < op.window.width; ++x)
          across.add(step == 1 ? whole + x : phases + x % step * length + x / step);
        across.finish(scale_of(op.reduction, op.window.height * op.window.width));
      }
    });
  };
  return {run, row_major(4), scratch.bytes()};
}

Kernel build_pool(const Pool2dOp& op, Operands& operands, const Target& target) {
  if (!has_channels_inside(operands.inputs[0]) && operands.output().shape[3] >= 8)
    return pool_planes(op, operands, target);
  return pool_kernel<float>(op, operands, std::bind_front(target.rows.combine, op.reduction));
}

Kernel build_byte_pool(const Pool2dOp& op, Operands& operands, const Target& target) {
  return pool_kernel<uint8_t>(
      op, operands,
      [&int8 = target.int8](auto rows, float /*scale*/, auto out) { int8.maximum(rows, out); });
}

bool is_byte_maximum(const Pool2dOp& op, const Operands& operands, const Target& /*target*/) {
  return op.reduction == Reduction::max && operands.output().dtype == DType::u8;
}

}  // namespace

void add_pooling(Algorithms& table, std::string_view rows) {
  table.add<Pool2dOp>({rows, build_pool});
  table.add<Pool2dOp>({"simd", build_byte_pool, Accepts::numbers, is_byte_maximum});
}

}  // namespace tenscope::detail::cpu
