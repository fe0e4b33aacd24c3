// Functions of floats, rotary embeddings and noise.
#include "cuda/ops/algorithms.hpp"
#include "cuda/ops/binding.hpp"

namespace tenscope::detail::cuda {
namespace {

Kernel build_function(const FunctionOp& op, Operands& operands, const Target& /*target*/) {
  return broadcasting(FunctionMap{op.function}, operands);
}

Kernel build_clamp(const ClampOp& op, Operands& operands, const Target& /*target*/) {
  return broadcasting(Clamp{op.low, op.high}, operands);
}

bool is_rare(const ArithmeticOp& op, const Operands& operands, const Target& target) {
  return on_floats(op, operands, target) && !is_mapped(op, operands, target);
}

Kernel build_rare_arithmetic(const ArithmeticOp& op, Operands& operands, const Target& /*target*/) {
  return broadcasting(RareArithmetic{op.arithmetic}, operands);
}

Kernel build_rotary(const RotaryOp& /*op*/, Operands& operands, const Target& /*target*/) {
  const Tensor& x = operands.inputs[0];
  const int64_t half = x.size(-1) / 2;
  return broadcasting(Rotary{.half = Divisor(half), .partner = half * x.strides()[-1]}, operands,
                      with_axis_inside(order_of(x), x.rank() - 1));
}

Kernel build_noise(const RandomOp& op, Operands& operands, const Target& /*target*/) {
  return with_operands(Noise{op.shape.elements(), op.stream, op.normal}, operands);
}

}  // namespace

void add_scalar(Algorithms& table) {
  using enum Accepts;
  table.add<FunctionOp>({"function_map", build_function});
  table.add<ArithmeticOp>({"function_map", build_rare_arithmetic, floats, is_rare});
  table.add<ClampOp>({"function_map", build_clamp});
  table.add<RotaryOp>({"rotary", build_rotary});
  table.add<RandomOp>({"noise", build_noise, numbers});
}

}  // namespace tenscope::detail::cuda
