// Attention: pack the heads, multiply, softmax, multiply.
//
// Packing gives all heads of all images the one batch stride that cuBLASLt takes, and pads the
// keys with zeros, so that ViT's 197 tokens still reach the tensor cores. Scores stay in f32: in
// 16 bits, a large one would be off by enough to change its weight by several percent.
#include "cuda/ops/algorithms.hpp"
#include "cuda/ops/arguments.hpp"

namespace tenscope::detail::cuda {
namespace {

enum Operand : uint8_t { kQ, kK, kV };

// Padding makes an operand up to `kTensorCoreStep` times as large, and all three are in one launch.
int lanes_of(Inputs inputs, DType dtype) {
  int lanes = widest_lanes({dtype, {}}, inputs);
  for (const Tensor& x : inputs) {
    const Shape& strides = x.strides();
    if (strides[3] != 1 || x.elements() * kTensorCoreStep * PackHeads::kParts > kMostPackedElements)
      return 1;
    lanes = lanes_dividing(lanes, {x.size(3), strides[0], strides[1], strides[2], offset_of(x)});
  }
  return lanes;
}

int64_t padded_tokens(Inputs inputs, int operand) {
  return round_up(inputs[operand].size(2), operand == kQ ? 1 : kTensorCoreStep);
}

PackHeads make_pack(Inputs inputs, DType dtype) {
  PackHeads pack{.heads = Divisor(inputs[kQ].size(1)), .lanes = lanes_of(inputs, dtype)};
  for (const int operand : {kQ, kK, kV}) {
    const Tensor& x = inputs[operand];
    const int64_t tokens = padded_tokens(inputs, operand);
    const int64_t packs = x.size(3) / pack.lanes;
    pack.parts[operand] = {.out = {.dtype = dtype},
                           .in = {.dtype = x.dtype()},
                           .items = x.size(0) * x.size(1) * tokens * packs,
                           .tokens = x.size(2),
                           .packs = Divisor(packs),
                           .padded_tokens = Divisor(tokens)};
    std::ranges::copy(x.strides(), pack.parts[operand].strides);
  }
  return pack;
}

Mask mask_of(const Operands& operands) {
  if (operands.inputs.size() <= AttentionOp::kMask) return {};
  const Tensor& mask = operands.inputs[AttentionOp::kMask];
  if (!mask.defined()) return {};
  Shape scores = operands.output().shape;
  scores[3] = operands.inputs[kK].size(2);
  const Placement placement = placement_of(mask, scores);
  return {.values = {.dtype = mask.dtype()},
          .rows = make_walk(sub_shape(scores, 0, 3), row_major(3), {placement}),
          .step = placement.strides[3]};
}

// All three matrices are dense.
Product dense_product(int64_t batches, int64_t rows, int64_t columns, int64_t depth, DType dtype) {
  return {.batches = batches,
          .rows = rows,
          .columns = columns,
          .depth = depth,
          .x = {depth, rows * depth},
          .weight = {depth, columns * depth},
          .out = {columns, rows * columns},
          .dtype = dtype,
          .out_dtype = dtype};
}

struct Attention {
  PackHeads pack;
  Multiplier score;
  Softmax softmax;
  Multiplier mix;
  float scale;
  std::array<int64_t, PackHeads::kParts> packed_at{};
  int64_t scores_at = 0;
  int64_t weights_at = 0;

  /// cuBLASLt's workspace comes first.
  int64_t lay_out_scratch(DType dtype) {
    Scratch scratch{std::max(score.workspace_bytes(), mix.workspace_bytes())};
    for (const int operand : {kQ, kK, kV}) {
      packed_at[operand] =
          scratch.add(pack.parts[operand].items * pack.lanes * size_in_bytes(dtype));
    }
    const Shape scores = {softmax.teams.rows, softmax.stride};
    scores_at = scratch.add(TensorType{DType::f32, scores}.bytes());
    weights_at = dtype == DType::f32 ? scores_at : scratch.add(TensorType{dtype, scores}.bytes());
    return scratch.bytes;
  }

  void operator()(const Launch& launch) const {
    DriverStream& stream = stream_of(launch);
    const auto at = [&](int64_t offset) { return advanced(launch.scratch, offset); };
    PackHeads packing = pack;
    for (const int operand : {kQ, kK, kV}) {
      packing.parts[operand].in.data = launch.inputs[operand];
      packing.parts[operand].out.data = at(packed_at[operand]);
    }
    stream.launch(packing);
    score(stream, {.a = at(packed_at[kK]),
                   .b = at(packed_at[kQ]),
                   .d = at(scores_at),
                   .workspace = launch.scratch,
                   .alpha = scale});
    Softmax weighing = softmax;
    weighing.in.data = at(scores_at);
    weighing.out.data = at(weights_at);
    if (launch.inputs.size() > AttentionOp::kMask) {
      weighing.mask.values.data = launch.inputs[AttentionOp::kMask];
    }
    stream.launch(weighing);
    mix(stream, {at(packed_at[kV]), at(weights_at), launch.outputs[0], launch.scratch});
  }
};

Kernel build_attention(const AttentionOp& op, Operands& operands, const Target& target) {
  const DType dtype = operands.output().dtype;
  const Inputs inputs = Inputs(operands.inputs).first(PackHeads::kParts);
  const Shape& shape = operands.output().shape;
  const int64_t heads = shape[0] * shape[1];
  const int64_t queries = shape[2];
  const int64_t keys = padded_tokens(inputs, kK);
  const int64_t depth = inputs[kQ].size(3);

  Product score = dense_product(heads, queries, keys, depth, dtype);
  score.out_dtype = DType::f32;
  Product mix = dense_product(heads, queries, shape[3], keys, dtype);
  mix.weight_is_transposed = false;
  mix.weight.row_stride = shape[3];
  // One image's heads can be written side by side, which makes joining them a view.
  const bool joins_heads = shape[0] == 1;
  if (joins_heads) mix.out = {shape[1] * shape[3], shape[3]};

  const int lanes = widest_lanes({dtype, {heads, queries, keys}}, operands.inputs);
  Attention attention{.pack = make_pack(inputs, dtype),
                      .score = {score, target.planner},
                      .softmax = {.teams = make_teams(heads * queries, keys / lanes),
                                  .lanes = lanes,
                                  .length = inputs[kK].size(2),
                                  .stride = keys,
                                  .out = {.dtype = dtype},
                                  .mask = mask_of(operands),
                                  .zeros_if_all_masked = op.options.zeros_if_all_masked},
                      .mix = {mix, target.planner},
                      .scale = op.scale_for(depth)};
  const int64_t scratch_bytes = attention.lay_out_scratch(dtype);
  return {.run = std::move(attention),
          .order = joins_heads ? Order{0, 2, 1, 3} : row_major(4),
          .scratch_bytes = scratch_bytes,
          .precision = target.product_precision(dtype)};
}

}  // namespace

void add_attention(Algorithms& table) {
  table.add<AttentionOp>({"attention_cublaslt", build_attention});
}

}  // namespace tenscope::detail::cuda
