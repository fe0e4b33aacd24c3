// The operators that ONNX Runtime's transformer optimiser writes, taken apart again.
#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

constexpr float kUsualEpsilon = 1e-12F;

Tensor plus_input(const Tensor& x, const NodeCall& call, size_t index) {
  return call.has(index) ? x + call.typed(index, DType::f32) : x;
}

template <Activation kActivation>
Results biased_activation(const NodeCall& call) {
  return activate(kActivation, plus_input(call[0], call, 1));
}

Results quick_gelu(const NodeCall& call) {
  return call[0] * sigmoid(call[0] * call.real("alpha", 1.702F));
}

// By the weight at `index`, and the bias after it.
Tensor normalized_by_inputs(const Tensor& x, const NodeCall& call, size_t index) {
  const Tensor& weight = call.typed(index, DType::f32);
  return layer_norm(
      x, weight,
      call.has(index + 1) ? call.typed(index + 1, DType::f32) : filled_constant(weight.shape(), 0),
      call.real("epsilon", kUsualEpsilon));
}

// Inputs: x, the residual, the norm's weight and bias, and a bias for x.
Results skip_layer_norm(const NodeCall& call) {
  const Tensor x = plus_input(call[0], call, 4) + call.typed(1, DType::f32);
  const Tensor y = normalized_by_inputs(x, call, 2);
  if (call.output_count() == 1) return y;
  const Tensor centre = mean(x, {-1}, true);
  const Tensor variance = mean((x - centre) * (x - centre), {-1}, true);
  return std::vector{y, centre, 1.0F / sqrt(variance + call.real("epsilon", kUsualEpsilon)), x};
}

Results embed_layer_norm(const NodeCall& call) {
  enum : uint8_t {
    kIds,
    kSegmentIds,
    kWords,
    kPositions,
    kSegments,
    kWeight,
    kMask = 7,
    kPositionIds
  };
  const Tensor& ids = call.indices(kIds);
  require_count("the shape of the ids", ids.rank(), 2);
  Tensor x = gather(call.typed(kWords, DType::f32), ids) +
             gather(call.typed(kPositions, DType::f32),
                    call.has(kPositionIds) ? call.indices(kPositionIds) : counting(ids.size(1)));
  if (call.has(kSegmentIds))
    x = x + gather(call.typed(kSegments, DType::f32), call.indices(kSegmentIds));
  const Tensor lengths =
      call.has(kMask) ? sum(call[kMask].to(DType::f32), {1}) : filled_constant({ids.size(0)}, 0);
  return std::vector{normalized_by_inputs(x, call, kWeight), lengths.to(DType::i32), x};
}

// Whether each query sees each key, from the mask that Attention calls mask_index.
Tensor seen_keys(const Tensor& mask, int64_t batch, int64_t tokens) {
  if (mask.shape() == Shape{batch}) {
    return lt(counting(tokens), mask.to(DType::i64).reshape({batch, 1, 1, 1}));
  }
  if (mask.rank() != 2 && mask.rank() != 3) {
    refuse("the mask is {}, but must be lengths, [batch, keys] or [batch, queries, keys]",
           to_string(mask.shape()));
  }
  return lt(scalar_like(mask, 0), mask).reshape({mask.size(0), 1, -1, mask.size(-1)});
}

Results packed_attention(const NodeCall& call) {
  enum : uint8_t { kX, kWeight, kBias, kMask, kPast, kScoreBias };
  if (call.has(kPast) || call.flag("do_rotary")) refuse("a past and do_rotary are not supported");
  const Tensor& weight = call.typed(kWeight, DType::f32);
  require_count("the shape of x", call[kX].rank(), 3);
  require_count("the shape of the weight", weight.rank(), 2);
  const int64_t batch = call[kX].size(0);
  const int64_t tokens = call[kX].size(1);
  const int64_t heads = checked_size("num_heads", call.integer("num_heads"), 1);
  const Integers sizes =
      call.integers("qkv_hidden_sizes").value_or(Integers(3, weight.size(1) / 3));
  require_count("qkv_hidden_sizes", sizes.size(), 3);

  const Tensor all = plus_input(matrix_product(call[kX], weight), call, kBias);
  std::vector<Tensor> parts;
  int64_t first = 0;
  for (const int64_t size : sizes) {
    const Tensor part = all.slice(2, first, first + checked_size("qkv_hidden_sizes", size, 1));
    parts.push_back(part.reshape({batch, tokens, heads, size / heads}).transpose(1, 2));
    first += size;
  }
  Tensor bias = call.has(kScoreBias) ? call.typed(kScoreBias, DType::f32) : Tensor();
  const auto hide_unless = [&](const Tensor& seen, float penalty) {
    const Tensor term = where(seen, filled_constant({}, 0), filled_constant({}, penalty));
    bias = bias.defined() ? bias + term : term;
  };
  if (call.has(kMask)) {
    hide_unless(seen_keys(call.indices(kMask), batch, tokens),
                call.real("mask_filter_value", -1e4F));
  }
  if (call.flag("unidirectional")) {
    hide_unless(le(counting(tokens), along_axis(counting(tokens), 0, 2)),
                std::numeric_limits<float>::lowest());
  }
  const float scale = call.real("scale", 0);
  return masked_attention(parts[0], parts[1], parts[2], bias,
                          {scale != 0 ? std::optional(scale) : std::nullopt})
      .transpose(1, 2)
      .flatten(2);
}

Results fused_matmul(const NodeCall& call) {
  if (call.flag("transBatchA") || call.flag("transBatchB")) {
    refuse("transBatchA and transBatchB are not supported");
  }
  const auto operand = [&](size_t index, std::string_view flag) {
    const Tensor& x = call.typed(index, DType::f32);
    return call.flag(flag) && x.rank() > 1 ? x.transpose(-1, -2) : x;
  };
  const Tensor y = matrix_product(operand(0, "transA"), operand(1, "transB"));
  const float alpha = call.real("alpha", 1);
  return alpha == 1 ? y : y * alpha;
}

using enum Operator::Takes;

constexpr Operator kFusedOperators[] = {
    {"com.microsoft.Attention", packed_attention, 0, floats, 6,
     "do_rotary mask_filter_value num_heads qkv_hidden_sizes scale unidirectional"},
    {"com.microsoft.BiasGelu", biased_activation<Activation::gelu>, 0, floats, 2},
    {"com.microsoft.EmbedLayerNormalization", embed_layer_norm, 0, integers, 9,
     "epsilon mask_index_type", 3},
    {"com.microsoft.FastGelu", biased_activation<Activation::gelu_tanh>, 0, floats, 2},
    {"com.microsoft.FusedMatMul", fused_matmul, 0, floats, 2,
     "alpha transA transB transBatchA transBatchB"},
    {"com.microsoft.Gelu", biased_activation<Activation::gelu>, 0, floats},
    {"com.microsoft.QuickGelu", quick_gelu, 0, floats, 1, "alpha"},
    {"com.microsoft.SkipLayerNormalization", skip_layer_norm, 0, floats, 5, "epsilon", 4},
};

}  // namespace

std::span<const Operator> fused_operators() { return kFusedOperators; }

}  // namespace tenscope::detail::onnx
