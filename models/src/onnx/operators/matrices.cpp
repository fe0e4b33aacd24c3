// Matrix products, and attention, which is spelled out here and fused when it is recognised.
#include <cmath>
#include <limits>

#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

constexpr float kMasked = -std::numeric_limits<float>::infinity();

Results matrix_multiply(const NodeCall& call) {
  return matrix_product(call[0], call.typed(1, DType::f32));
}

Tensor scaled(const Tensor& x, float factor) { return factor == 1 ? x : x * factor; }

Results general_product(const NodeCall& call) {
  const Tensor& a = call[0];
  const Tensor& b = call.typed(1, DType::f32);
  if (b.rank() != 2) refuse("input 1 is {}, but must be a matrix", to_string(b.shape()));
  const Tensor product =
      matrix_product(call.flag("transA") && a.rank() > 1 ? a.transpose(-1, -2) : a,
                     call.flag("transB") ? b.transpose(0, 1) : b);
  const Tensor y = scaled(product, call.real("alpha", 1));
  const float beta = call.real("beta", 1);
  if (!call.has(2) || beta == 0) return y;
  return y + scaled(call.typed(2, DType::f32), beta).expand(y.shape());
}

// The inputs of Attention.
enum : uint8_t { kQ, kK, kV, kMask, kPastKey, kPastValue, kKeyCounts };

// As [batch, heads, tokens, depth].
Tensor by_heads(const NodeCall& call, size_t index, std::string_view heads_attribute) {
  const Tensor& x = call.typed(index, DType::f32);
  require_count("the shape of q, k or v", x.rank(), call[kQ].rank() == 3 ? 3 : 4);
  if (x.rank() == 4) return x;
  const int64_t heads = checked_size(heads_attribute, call.integer(heads_attribute), 1);
  return x.reshape({x.size(0), x.size(1), heads, x.size(2) / heads}).transpose(1, 2);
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
  if (call.has(kMask)) {
    if (call[kMask].dtype() == DType::boolean) {
      allow(call[kMask]);
    } else {
      bias = call.typed(kMask, DType::f32);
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
  if (supported_type(call.integer("softmax_precision", 1)) != DType::f32) {
    refuse("softmax_precision {} is not supported", type_name(call.integer("softmax_precision")));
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
  if (call[kQ].rank() == 3) y = y.transpose(1, 2).flatten(2);

  const std::vector stages{raw, capped, scores, weights};
  const int64_t stage = call.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages)) refuse("there is no output mode {}", stage);
  return std::vector{y, k, v, stages[stage]};
}

using enum Operator::Takes;

constexpr Operator kMatrixOperators[] = {
    {"Attention", attend, 11, floats, 7,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size "
     "scale softcap softmax_precision",
     4},
    {"Gemm", general_product, 7, floats, 3, "alpha beta transA transB"},
    {"MatMul", matrix_multiply, 1, floats, 2},
};

}  // namespace

std::span<const Operator> matrix_operators() { return kMatrixOperators; }

}  // namespace tenscope::detail::onnx
