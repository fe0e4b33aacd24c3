// The operators that ONNX Runtime's optimisers write, taken apart again.
#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"
#include "tenscope/detail/ops/normalization.hpp"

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

// Inputs: x, the residual, the norm's weight, and a bias for x.
Results skip_rms_norm(const NodeCall& call) {
  const Tensor x = plus_input(call[0], call, 3) + call.typed(1, DType::f32);
  const Tensor y = apply(std::make_shared<RmsNormOp>(call.real("epsilon", kUsualEpsilon)),
                         {x, call.typed(2, DType::f32)});
  return std::vector{y, Tensor(), Tensor(), x};
}

// The standard operator that the attribute "activation" names, with its parameters.
Tensor with_named_activation(const NodeCall& call, const Tensor& x,
                             const std::vector<float>& parameters) {
  const Node& node = call.node();
  const std::string_view name = call.choice(
      "activation", {"Identity", "Clip", "Elu", "HardSigmoid", "LeakyRelu", "Relu", "Selu",
                     "Sigmoid", "Softplus", "Softsign", "Tanh", "ThresholdedRelu"});
  const std::array keys = name == "Clip" ? std::array{"min", "max"}
                                         : std::array{"alpha", name == "Selu" ? "gamma" : "beta"};
  Node activation{.op = node.op};
  for (size_t i = 0; i < std::min(parameters.size(), keys.size()); ++i) {
    activation.attributes.push_back(
        {.name = keys[i], .kind = Attribute::Kind::real, .reals = {parameters[i]}});
  }
  return lower_as(name, {activation, kNewestOpset, {}}, {x});
}

// Its fourth input is a residual.
Results fused_convolution(const NodeCall& call) {
  const Tensor y = lower_as("Conv", call, {call[0], call[1], call.value(2).tensor});
  const Attribute* parameters = call.attribute("activation_params", Attribute::Kind::reals);
  return with_named_activation(call, plus_input(y, call, 3),
                               parameters != nullptr ? parameters->reals : std::vector<float>());
}

Results fused_gemm(const NodeCall& call) {
  std::vector<float> parameters;
  for (const std::string_view name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (call.node().attribute(name) != nullptr) parameters.push_back(call.real(name, 0));
  }
  return with_named_activation(
      call, lower_as("Gemm", call, {call[0], call[1], call.value(2).tensor}), parameters);
}

Results group_norm(const NodeCall& call) {
  const bool is_channels_last = call.flag("channels_last", true);
  require_count("the shape of x", call[0].rank(), 4);
  const Tensor y =
      apply(std::make_shared<GroupNormOp>(call.integer("groups"), call.real("epsilon", 1e-5F)),
            {is_channels_last ? call[0].permute({0, 3, 1, 2}) : call[0], call.typed(1, DType::f32),
             call.typed(2, DType::f32)});
  const Tensor result = call.flag("activation") ? silu(y) : y;
  return is_channels_last ? result.permute(channels_last()) : result;
}

Results bias_add(const NodeCall& call) { return plus_input(plus_input(call[0], call, 1), call, 2); }

Results bias_split_gelu(const NodeCall& call) {
  const Tensor x = plus_input(call[0], call, 1);
  const std::vector<Tensor> halves = split_along(x, x.rank() - 1, Integers(2, x.size(-1) / 2));
  return halves[0] * gelu(halves[1]);
}

using enum Operator::Takes;

constexpr Operator kFusedOperators[] = {
    {"com.microsoft.BiasAdd", bias_add, 0, floats, 3},
    {"com.microsoft.BiasGelu", biased_activation<Activation::gelu>, 0, floats, 2},
    {"com.microsoft.BiasSplitGelu", bias_split_gelu, 0, floats, 2},
    {"com.microsoft.EmbedLayerNormalization", embed_layer_norm, 0, integers, 9,
     "epsilon mask_index_type", 3},
    {"com.microsoft.FastGelu", biased_activation<Activation::gelu_tanh>, 0, floats, 2},
    {"com.microsoft.FusedConv", fused_convolution, 0, floats, 4,
     "activation activation_params auto_pad dilations group kernel_shape pads strides"},
    {"com.microsoft.FusedGemm", fused_gemm, 0, floats, 3,
     "activation activation_alpha activation_beta activation_gamma alpha beta transA transB"},
    {"com.microsoft.FusedMatMul", fused_matmul, 0, floats, 2,
     "alpha transA transB transBatchA transBatchB"},
    {"com.microsoft.Gelu", biased_activation<Activation::gelu>, 0, floats},
    {"com.microsoft.GroupNorm", group_norm, 0, floats, 3,
     "activation channels_last epsilon groups"},
    {"com.microsoft.QuickGelu", quick_gelu, 0, floats, 1, "alpha"},
    {"com.microsoft.SkipLayerNormalization", skip_layer_norm, 0, floats, 5, "epsilon", 4},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skip_rms_norm, 0, floats, 4, "epsilon", 4},
};

}  // namespace

std::span<const Operator> fused_operators() { return kFusedOperators; }

}  // namespace tenscope::detail::onnx
