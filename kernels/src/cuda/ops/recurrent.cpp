// Recurrent layers, with a launch or two for each step. The state stays in fp32 between them.
#include "cuda/ops/algorithms.hpp"
#include "cuda/ops/arguments.hpp"

namespace tenscope::detail::cuda {
namespace {

Kernel build_recurrent(const RecurrentOp& op, Operands& operands, const Target& /*target*/) {
  const Shape& shape = operands.output().shape;
  RecurrentStep layer{.how = op.how,
                      .steps = shape[0],
                      .directions = shape[2],
                      .batch = Divisor(shape[1]),
                      .hidden = Divisor(shape[3])};
  for (size_t i = 0; i < std::size(layer.in); ++i) {
    layer.in[i].dtype = operands.inputs[i].dtype();
    operands.require_row_major(i, layer.in[i].dtype);
  }
  for (Destination& out : layer.out) out.dtype = operands.output().dtype;
  const auto run = [layer](const Launch& launch) {
    using enum RecurrentStep::Phase;
    RecurrentStep step = layer;
    for (size_t i = 0; i < std::size(step.in); ++i) step.in[i].data = launch.inputs[i];
    for (size_t i = 0; i < std::size(step.out); ++i) step.out[i].data = launch.outputs[i];
    step.scratch = static_cast<float*>(launch.scratch);
    const auto take = [&](RecurrentStep::Phase phase) {
      step.phase = phase;
      stream_of(launch).launch(step);
    };
    for (take(start); step.done < step.steps; ++step.done) {
      if (step.how.cell == Recurrence::Cell::gru && !step.how.linear_before_reset) take(reset);
      take(advance);
    }
    take(finish);
  };
  return {run, row_major(4), 4 * layer.items() * size_in_bytes(DType::f32)};
}

}  // namespace

void add_recurrent(Algorithms& table) {
  table.add<RecurrentOp>({"step_by_step", build_recurrent, Accepts::numbers});
}

}  // namespace tenscope::detail::cuda
