#include "cpu/int8/results.hpp"

namespace tenscope::detail::cpu {

Int8Results::Int8Results(const Int8ProductOp& op, Operands& operands, const Target& target)
    : fixed_{.result = op.result,
             .out_stride = operands.output().shape[op.channel_axis()],
             .output = op.output,
             .residual = op.residual,
             .activation = op.activation,
             .float_rows = &target.simd.rows},
      order_(op.convolution ? channels_last() : row_major(operands.output().shape.rank())) {
  const Tensor& residual = operands.inputs[ProductOp::kResidual];
  byte_residual_ = residual.defined() && residual.dtype() == DType::u8;
  operands.require(ProductOp::kResidual, order_, byte_residual_ ? DType::u8 : DType::f32);
  const auto is_per_row = [&](size_t index) {
    const Tensor& input = operands.inputs[index];
    if (!input.defined() || input.elements() == 1) return false;
    operands.require_row_major(index, input.dtype());
    return true;
  };
  scale_per_row_ = is_per_row(Int8ProductOp::kXScale);
  zero_per_row_ = is_per_row(Int8ProductOp::kXZero);
}

Int8Epilogue Int8Results::epilogue(const Launch& launch, const PackedWeights::View& weights,
                                   int64_t row, Range columns) const {
  Int8Epilogue epilogue = fixed_;
  epilogue.columns = columns.size();
  epilogue.scales = weights.scales + columns.begin;
  epilogue.biases = weights.biases + columns.begin;
  epilogue.column_sums = weights.sums + columns.begin;
  if (const float* scales = launch.input(Int8ProductOp::kXScale); scale_per_row_) {
    epilogue.row_scales = scales + row;
  } else if (scales != nullptr) {
    epilogue.scale = *scales;
  }
  if (zero_per_row_) epilogue.row_zeros = launch.input<uint8_t>(Int8ProductOp::kXZero) + row;
  const int64_t corner = row * fixed_.out_stride + columns.begin;
  epilogue.out =
      launch.output<std::byte>() + corner * (fixed_.result == DType::u8 ? 1 : kWordBytes);
  if (byte_residual_) {
    epilogue.byte_residual = launch.input<uint8_t>(ProductOp::kResidual) + corner;
  } else if (const float* residual = launch.input(ProductOp::kResidual)) {
    epilogue.float_residual = residual + corner;
  }
  return epilogue;
}

Kernel Int8Results::kernel(std::function<void(const Launch&)> run, int64_t scratch_bytes) const {
  return {.run = std::move(run),
          .order = order_,
          .scratch_bytes = scratch_bytes,
          .may_overwrite = ProductOp::kResidual,
          .precision = Precision::int8};
}

}  // namespace tenscope::detail::cpu
