// Batch norm, layer norm, RMS norm and softmax.
#include <cmath>

#include "cpu/algorithms.hpp"
#include "cpu/cpu_queue.hpp"
#include "tenscope/detail/ops/normalization.hpp"

namespace tenscope::detail::cpu {
namespace {

// A kernel that turns each row along `axis` into the same row of the result.
template <class RowFunction>
Kernel rowwise_kernel(int axis, Operands& operands, RowFunction function) {
  const Order order = with_axis_inside(order_of(operands.inputs[0]), axis);
  operands.require(0, order);
  const int64_t size = operands.output().shape[axis];
  const int64_t count = operands.output().shape.elements() / size;
  const auto run = [=](const Launch& launch) {
    for_each_item(launch, count, size, [&](int64_t row) {
      function(launch, launch.input(0) + row * size, row_at(launch.output() + row * size, size));
    });
  };
  return {.run = run, .order = order, .may_overwrite = 0};
}

Kernel build_batch_norm(const BatchNormOp& op, Operands& operands, const Target& target) {
  const RowKernels& rows = target.rows;
  const Order order = order_of(operands.inputs[BatchNormOp::kX]);
  operands.require(BatchNormOp::kX, order);
  for (size_t i = 1; i < operands.inputs.size(); ++i) operands.require_row_major(i);

  // A row is either all the channels of one position, or the positions that one channel has in a
  // row.
  const Shape& shape = operands.output().shape;
  const int64_t channels = shape[1];
  const int64_t positions = dense_strides(shape, order)[1];
  const bool one_channel = positions > 1;
  const int64_t size = one_channel ? positions : channels;
  const int64_t count = shape.elements() / size;
  ScratchLayout scratch;
  const auto factors = scratch.add<float>(channels, 2);

  const auto run = [=, &rows, epsilon = op.epsilon](const Launch& launch) {
    float* scale = factors.in(launch, 0);
    float* shift = factors.in(launch, 1);
    for (int64_t c = 0; c < channels; ++c) {
      scale[c] = launch.input(BatchNormOp::kWeight)[c] /
                 std::sqrt(launch.input(BatchNormOp::kVariance)[c] + epsilon);
      shift[c] =
          launch.input(BatchNormOp::kBias)[c] - launch.input(BatchNormOp::kMean)[c] * scale[c];
    }
    for_each_item(launch, count, size, [&](int64_t row) {
      const int64_t c = one_channel ? row % channels : 0;
      const auto out = row_at(launch.output() + row * size, size);
      rows.arithmetic(Arithmetic::multiply, {launch.input(0) + row * size},
                      {scale + c, one_channel}, out);
      rows.arithmetic(Arithmetic::add, {out.data()}, {shift + c, one_channel}, out);
    });
  };
  return {.run = run,
          .order = order,
          .scratch_bytes = scratch.bytes(),
          .may_overwrite = BatchNormOp::kX};
}

Kernel build_layer_norm(const LayerNormOp& op, Operands& operands, const Target& target) {
  const RowKernels& rows = target.rows;
  operands.require_row_major(1);
  operands.require_row_major(2);
  return rowwise_kernel(
      operands.output().shape.rank() - 1, operands,
      [&rows, epsilon = op.epsilon](const Launch& launch, const float* x, std::span<float> out) {
        rows.layer_norm(x, launch.input(1), launch.input(2), epsilon, out);
      });
}

Kernel build_rms_norm(const RmsNormOp& op, Operands& operands, const Target& target) {
  operands.require_row_major(1);
  return rowwise_kernel(operands.output().shape.rank() - 1, operands,
                        [&rows = target.simd.shared, epsilon = op.epsilon](
                            const Launch& launch, const float* x, std::span<float> out) {
                          rows.rms_norm(x, launch.input(1), epsilon, out);
                        });
}

Kernel build_softmax(const SoftmaxOp& op, Operands& operands, const Target& target) {
  const RowKernels& rows = target.rows;
  return rowwise_kernel(
      op.axis, operands,
      [&rows](const Launch&, const float* x, std::span<float> out) { rows.softmax(x, {}, out); });
}

Kernel build_log_softmax(const LogSoftmaxOp& op, Operands& operands, const Target& target) {
  return rowwise_kernel(
      op.axis, operands,
      [&rows = target.simd.shared](const Launch&, const float* x, std::span<float> out) {
        rows.log_softmax(x, out);
      });
}

}  // namespace

void add_normalization(Algorithms& table, std::string_view rows) {
  table.add<BatchNormOp>({rows, build_batch_norm});
  table.add<LayerNormOp>({rows, build_layer_norm});
  table.add<RmsNormOp>({"simd", build_rms_norm});
  table.add<LogSoftmaxOp>({"simd", build_log_softmax});
  table.add<SoftmaxOp>({rows, build_softmax});
}

}  // namespace tenscope::detail::cpu
