// The standard's attention and rotary embedding, and ONNX Runtime's. The standard's attention is
// spelled out, and fused when it is recognised.
#include <cmath>
#include <limits>

#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

constexpr float kMasked = -std::numeric_limits<float>::infinity();

// The inputs of Attention.
enum : uint8_t { kQ, kK, kV, kAttentionMask, kPastKey, kPastValue, kKeyCounts };

// As [batch, heads, tokens, depth], if it is not that already.
Tensor split_into_heads(const Tensor& x, int64_t heads) {
  if (x.rank() == 4) return x;
  require_count("the shape of q, k or v", x.rank(), 3);
  checked_size("the number of heads", heads, 1);
  return x.reshape({x.size(0), x.size(1), heads, x.size(2) / heads}).transpose(1, 2);
}

Tensor with_heads_joined(const Tensor& x) { return x.transpose(1, 2).flatten(2); }

Tensor by_heads(const NodeCall& call, size_t index, std::string_view heads_attribute) {
  const Tensor& x = call.typed(index, DType::f32);
  require_count("the shape of q, k or v", x.rank(), call[kQ].rank() == 3 ? 3 : 4);
  return x.rank() == 4 ? x : split_into_heads(x, call.integer(heads_attribute));
}

// Each head of keys or values serves a group of the queries' heads.
Tensor for_each_head(const Tensor& x, int64_t heads) {
  if (x.size(1) == heads) return x;
  const int64_t group = heads / checked_size("the number of heads", x.size(1), 1);
  const Tensor repeated = x.reshape({x.size(0), x.size(1), 1, x.size(2), x.size(3)})
                              .expand({x.size(0), x.size(1), group, x.size(2), x.size(3)});
  return repeated.reshape({x.size(0), heads, x.size(2), x.size(3)});
}

// What is added to the scores, or nothing.
Tensor attention_bias(const NodeCall& call, int64_t queries, int64_t keys) {
  Tensor bias;
  const auto allow = [&](const Tensor& allowed) {
    bias = where(allowed, bias.defined() ? bias : filled_constant({}, 0),
                 filled_constant({}, kMasked));
  };
  if (call.has(kAttentionMask)) {
    if (call[kAttentionMask].dtype() == DType::boolean) {
      allow(call[kAttentionMask]);
    } else {
      bias = call.typed(kAttentionMask, DType::f32);
    }
    const int64_t missing = checked_size("the keys beyond the mask", keys - bias.size(-1), 0);
    bias = padded_along(bias, -1, {0, missing}, static_cast<double>(kMasked));
  }

  const auto number = [](int64_t value) { return integer_constant({}, {value}); };
  const Tensor key = counting(keys);
  Tensor offset = number(call.has(kPastKey) ? call[kPastKey].size(2) : 0);
  if (call.has(kKeyCounts)) {
    const Tensor counts = along_axis(call.typed(kKeyCounts, DType::i64), 0, 4);
    allow(lt(key, counts));
    offset = counts - number(queries);
  }
  const Tensor ahead = key - (along_axis(counting(queries), 0, 2) + offset);
  const int64_t left = checked_size("left_window_size", call.integer("left_window_size", -1), -1);
  const int64_t right = call.flag("is_causal") ? 0 : call.integer("right_window_size", -1);
  if (left >= 0) allow(le(number(-left), ahead));
  if (right >= 0) allow(le(ahead, number(right)));
  return bias;
}

Results attend(const NodeCall& call) {
  if (const int64_t type = call.integer("softmax_precision", 1); type != 1 && type != kFloat16) {
    refuse("softmax_precision {} is not supported", type_name(type));
  }
  const Tensor q = by_heads(call, kQ, "q_num_heads");
  Tensor k = by_heads(call, kK, "kv_num_heads");
  Tensor v = by_heads(call, kV, "kv_num_heads");
  if (call.has(kPastKey) || call.has(kPastValue)) {
    k = concat({call[kPastKey], k}, 2);
    v = concat({call[kPastValue], v}, 2);
  }
  const int64_t heads = q.size(1);
  const float scale = call.real("scale", 1 / std::sqrt(static_cast<float>(q.size(3))));
  const float cap = call.real("softcap", 0);
  const Tensor raw = matrix_product(q, for_each_head(k, heads).transpose(2, 3)) * scale;
  const Tensor capped = cap > 0 ? tanh(raw / cap) * cap : raw;
  const Tensor bias = attention_bias(call, q.size(2), k.size(2));
  const Tensor scores = bias.defined() ? capped + bias.expand(raw.shape()) : capped;
  Tensor weights = softmax(scores);
  if (bias.defined()) weights = where(is_nan(weights), scalar_like(weights, 0), weights);
  Tensor y = matrix_product(weights, for_each_head(v, heads));
  if (call[kQ].rank() == 3) y = with_heads_joined(y);

  const std::vector stages{raw, capped, scores, weights};
  const int64_t stage = call.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages)) refuse("there is no output mode {}", stage);
  return std::vector{y, k, v, stages[stage]};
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

AttentionOptions scaled_as(const NodeCall& call) {
  const float scale = call.real("scale", 0);
  return {scale != 0 ? std::optional(scale) : std::nullopt};
}

// With ONNX Runtime's masks, which are the inputs `key_mask` and `score_bias`.
Tensor attend_with_masks(const NodeCall& call, const std::array<Tensor, 3>& qkv, size_t key_mask,
                         size_t score_bias) {
  const auto& [q, k, v] = qkv;
  Tensor bias = call.has(score_bias) ? call.typed(score_bias, DType::f32) : Tensor();
  const auto hide_unless = [&](const Tensor& seen, float penalty) {
    const Tensor term = where(seen, filled_constant({}, 0), filled_constant({}, penalty));
    bias = bias.defined() ? bias + term : term;
  };
  if (call.has(key_mask)) {
    hide_unless(seen_keys(call.indices(key_mask), q.size(0), k.size(2)),
                call.real("mask_filter_value", -1e4F));
  }
  if (call.flag("unidirectional")) {
    const Tensor places = along_axis(counting(q.size(2)), 0, 2) + (k.size(2) - q.size(2));
    hide_unless(le(counting(k.size(2)), places), std::numeric_limits<float>::lowest());
  }
  return with_heads_joined(masked_attention(q, k, v, bias, scaled_as(call)));
}

Results packed_attention(const NodeCall& call) {
  enum : uint8_t { kX, kWeight, kBias, kKeyMask, kPast, kScoreBias };
  if (call.flag("do_rotary")) refuse("do_rotary is not supported");
  const Tensor& weight = call.typed(kWeight, DType::f32);
  require_count("the shape of x", call[kX].rank(), 3);
  require_count("the shape of the weight", weight.rank(), 2);
  const Integers sizes =
      call.integers("qkv_hidden_sizes").value_or(Integers(3, weight.size(1) / 3));
  require_count("qkv_hidden_sizes", sizes.size(), 3);
  const Tensor product = matrix_product(call[kX], weight);
  const std::vector<Tensor> parts =
      split_along(call.has(kBias) ? product + call[kBias] : product, 2, sizes);
  std::array<Tensor, 3> qkv;
  for (size_t i = 0; i < qkv.size(); ++i) {
    qkv[i] = split_into_heads(parts[i], call.integer("num_heads"));
    if (i > 0 && call.has(kPast))
      qkv[i] = concat({call[kPast].select(0, i == 1 ? 0 : 1), qkv[i]}, 2);
  }
  const Tensor y = attend_with_masks(call, qkv, kKeyMask, kScoreBias);
  if (call.output_count() == 1) return y;
  return std::vector{y, stacked({qkv[1], qkv[2]}, 0)};
}

Results multi_head_attention(const NodeCall& call) {
  enum : uint8_t { kBias = 3, kKeyMask, kScoreBias, kPast };
  if (!call.has(kV)) refuse("packed keys and values are not supported");
  std::array<Tensor, 3> qkv;
  int64_t first = 0;
  for (size_t i = 0; i < qkv.size(); ++i) {
    Tensor x = call.typed(i, DType::f32);
    if (call.has(kBias) && x.rank() == 3) x = x + call[kBias].slice(0, first, first + x.size(2));
    first += x.size(-1);
    qkv[i] = split_into_heads(x, call.integer("num_heads"));
    if (i > 0 && call.has(kPast + i - 1)) qkv[i] = concat({call[kPast + i - 1], qkv[i]}, 2);
  }
  return std::vector{attend_with_masks(call, qkv, kKeyMask, kScoreBias), qkv[1], qkv[2]};
}

// x is [batch, heads, tokens, depth]. The tables, [batch or 1, tokens, pairs], turn its first
// pairs.
Tensor rotated(const Tensor& x, const Tensor& cos, const Tensor& sin, bool interleaved) {
  const int64_t pairs = cos.size(-1);
  const auto for_both = [&](const Tensor& table) {
    const Tensor half = interleaved ? unsqueezed(unsqueezed(table, -3), -1) : unsqueezed(table, -3);
    return concat({half, half}, -1);
  };
  const Tensor turning = x.slice(3, 0, 2 * pairs);
  const Tensor grouped =
      interleaved ? turning.reshape({x.size(0), x.size(1), x.size(2), pairs, 2}) : turning;
  const Tensor y = apply(std::make_shared<RotaryOp>(), {grouped, for_both(cos), for_both(sin)})
                       .reshape(turning.shape());
  return 2 * pairs == x.size(3) ? y : concat({y, x.slice(3, 2 * pairs, x.size(3))}, 3);
}

// The standard has the positions after the tables, and ONNX Runtime before.
template <size_t kPositions, size_t kCos>
Results rotary_embedding(const NodeCall& call) {
  const Tensor& given = call[0];
  const int64_t pairs = checked_size("the tables' width", call[kCos].size(-1), 1);
  const int64_t heads = call.integer("num_heads", 0);
  const Tensor x = split_into_heads(given, heads != 0 ? heads : given.size(-1) / (2 * pairs));
  const int64_t turned = call.integer("rotary_embedding_dim", 0);
  const auto table = [&](size_t index) {
    Tensor all = call.typed(index, DType::f32).slice(-1, 0, turned > 0 ? turned / 2 : pairs);
    if (!call.has(kPositions)) return all;
    const Tensor positions = call.indices(kPositions).to(DType::i64);
    // One number is the first of a run.
    return gather(all, positions.elements() == 1 ? positions.reshape({1, 1}) + counting(x.size(2))
                                                 : positions);
  };
  const Tensor y = rotated(x, table(kCos), table(kCos + 1), call.flag("interleaved"));
  return given.rank() == 3 ? with_heads_joined(y) : y;
}

// Each sequence's new keys and values follow its own past ones, in a cache that has room for all.
Results grouped_query_attention(const NodeCall& call) {
  enum : uint8_t { kPast = 3, kLastKeys = 5, kTotal, kCos, kSin };
  if (call.real("softcap", 0) != 0 || call.integer("smooth_softmax", 0) > 0) {
    refuse("softcap and smooth_softmax are not supported");
  }
  const int64_t total = checked_size("total_sequence_length", call.known_integer(kTotal), 1);
  const int64_t heads = checked_size("num_heads", call.integer("num_heads"), 1);
  const int64_t shared = checked_size("kv_num_heads", call.integer("kv_num_heads"), 1);
  require_count("the shape of q", call[kQ].rank(), 3);
  std::vector<Tensor> qkv =
      call.has(kK)
          ? std::vector{split_into_heads(call[kQ], heads), by_heads(call, kK, "kv_num_heads"),
                        by_heads(call, kV, "kv_num_heads")}
          : split_along(split_into_heads(call[kQ], heads + 2 * shared), 1, {heads, shared, shared});
  const Shape& shape = qkv[kK].shape();
  const int64_t tokens = shape[2];
  Tensor places = counting(tokens).reshape({1, tokens});
  if (tokens != total)
    places = places + along_axis(call.indices(kLastKeys).to(DType::i64) + (1 - tokens), 0, 2);
  if (call.flag("do_rotary")) {
    const Tensor cos = gather(call.typed(kCos, DType::f32), places);
    const Tensor sin = gather(call.typed(kSin, DType::f32), places);
    for (const size_t i : {kQ, kK})
      qkv[i] = rotated(qkv[i], cos, sin, call.flag("rotary_interleaved"));
  }
  const Tensor rows = unsqueezed(places, 1).expand(sub_shape(qkv[kK].shape(), 0, 3));
  for (const size_t i : {kK, kV}) {
    const Tensor past =
        call.has(kPast + i - 1) ? call.typed(kPast + i - 1, DType::f32) : qkv[i].slice(2, 0, 0);
    qkv[i] = scattered_along(
        padded_along(past, 2, {0, std::max<int64_t>(total - past.size(2), 0)}, 0), rows, qkv[i]);
  }
  const Tensor behind = unsqueezed(unsqueezed(places, 1), 3) - counting(total);
  const int64_t window = call.integer("local_window_size", -1);
  const Tensor seen = window > 0 ? minimum(ge(behind, 0), lt(behind, window)) : ge(behind, 0);
  const auto used = [&](size_t i) { return for_each_head(qkv[i].slice(2, 0, total), heads); };
  return std::vector{
      with_heads_joined(masked_attention(qkv[kQ], used(kK), used(kV), seen, scaled_as(call))),
      qkv[kK], qkv[kV]};
}

using enum Operator::Takes;

constexpr Operator kAttentionOperators[] = {
    {"Attention", attend, 11, floats, 7,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size "
     "scale softcap softmax_precision",
     4},
    {"RotaryEmbedding", rotary_embedding<3, 1>, 11, floats, 4,
     "interleaved num_heads rotary_embedding_dim"},
    {"com.microsoft.Attention", packed_attention, 0, floats, 6,
     "do_rotary mask_filter_value num_heads qkv_hidden_sizes scale unidirectional", 2},
    {"com.microsoft.GroupQueryAttention", spelled<grouped_query_attention>, 0, floats, 9,
     "do_rotary kv_num_heads local_window_size num_heads rotary_interleaved scale smooth_softmax "
     "softcap",
     3},
    {"com.microsoft.MultiHeadAttention", multi_head_attention, 0, floats, 8,
     "mask_filter_value num_heads scale unidirectional", 3},
    {"com.microsoft.RotaryEmbedding", rotary_embedding<1, 2>, 0, floats, 4,
     "interleaved num_heads rotary_embedding_dim"},
};

}  // namespace

std::span<const Operator> attention_operators() { return kAttentionOperators; }

}  // namespace tenscope::detail::onnx
