// Attention as one kernel of ours. It reads q, k and v where they lie, and joins the heads.
#include "cuda/ops/algorithms.hpp"
#include "cuda/ops/arguments.hpp"
#include "tenscope/detail/ops/movement.hpp"

namespace tenscope::detail::cuda {
namespace {

bool suits_fused_attention(const AttentionOp& /*op*/, const Operands& operands,
                           const Target& target) {
  const auto& [dtype, shape] = operands.output();
  const bool has_products =
      dtype == DType::f16 || (dtype == DType::bf16 && target.architecture >= 80);
  const auto fits = [](const Tensor& x) {
    return x.size(3) % kTensorCoreStep == 0 && x.size(3) <= FusedAttention::kMostDepth &&
           x.size(0) * x.size(1) * x.size(2) <= kMostPackedElements;
  };
  return has_products && std::ranges::all_of(Inputs(operands.inputs).first(3), fits);
}

FusedAttention::Heads require_heads(Operands& operands, size_t index) {
  const DType dtype = operands.output().dtype;
  const Tensor& x = operands.inputs[index];
  int64_t counts = offset_of(x);
  for (int axis = 0; axis < 3; ++axis) counts |= x.size(axis) > 1 ? x.strides()[axis] : 0;
  if (x.dtype() != dtype || x.strides()[3] != 1 || counts % kTensorCoreStep != 0) {
    operands.transform(index, std::make_shared<CopyOp>(row_major(4), dtype));
  }
  return {.strides = {x.strides()[0], x.strides()[1], x.strides()[2]},
          .tokens = static_cast<int>(x.size(2)),
          .depth = static_cast<int>(x.size(3))};
}

Kernel build_fused_attention(const AttentionOp& op, Operands& operands, const Target& /*target*/) {
  const auto& [dtype, shape] = operands.output();
  FusedAttention attention{.q = require_heads(operands, AttentionOp::kQ),
                           .k = require_heads(operands, AttentionOp::kK),
                           .v = require_heads(operands, AttentionOp::kV),
                           .out = {.dtype = dtype},
                           .batches = shape[0],
                           .heads = Divisor(shape[1]),
                           .query_tiles = Divisor(divide_up(shape[2], FusedAttention::kTileRows)),
                           .scale = op.scale_for(operands.inputs[AttentionOp::kQ].size(3)),
                           .zeros_if_all_masked = op.options.zeros_if_all_masked};
  const bool has_mask =
      operands.inputs.size() > AttentionOp::kMask && operands.inputs[AttentionOp::kMask].defined();
  if (has_mask) {
    const Tensor& mask = operands.inputs[AttentionOp::kMask];
    if (mask.dtype() != dtype && mask.dtype() != DType::f32) {
      operands.require_row_major(AttentionOp::kMask);
    }
    attention.mask.dtype = mask.dtype();
    const Shape scores = {shape[0], shape[1], shape[2], attention.k.tokens};
    std::ranges::copy(placement_of(mask, scores).strides, attention.mask_strides);
  }
  const auto run = [attention, has_mask](const Launch& launch) {
    FusedAttention bound = attention;
    bound.q.data = launch.inputs[AttentionOp::kQ];
    bound.k.data = launch.inputs[AttentionOp::kK];
    bound.v.data = launch.inputs[AttentionOp::kV];
    if (has_mask) bound.mask.data = launch.inputs[AttentionOp::kMask];
    bound.out.data = launch.outputs[0];
    stream_of(launch).launch(bound);
  };
  return {.run = run, .order = {0, 2, 1, 3}, .precision = precision_of(dtype)};
}

}  // namespace

void add_fused_attention(Algorithms& table) {
  table.add<AttentionOp>(
      {"fused_attention", build_fused_attention, Accepts::floats, suits_fused_attention});
}

}  // namespace tenscope::detail::cuda
