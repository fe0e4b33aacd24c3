// Norms, and softmax with its kin.
#include "tenscope/detail/ops/normalization.hpp"

#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

// The axes from `axis` on become one.
Tensor merged_from(const Tensor& x, int axis) { return axis == x.rank() - 1 ? x : x.flatten(axis); }

// Before opset 13, all the axes from the node's on count as one.
template <Tensor (*kAlong)(const Tensor&, int)>
Results along_one_axis(const NodeCall& call) {
  const Tensor& x = call[0];
  if (call.opset() >= 13) return kAlong(x, call.axis(-1));
  return kAlong(merged_from(x, call.axis(1)), call.axis(1)).reshape(x.shape());
}

Tensor soft_maximum(const Tensor& x, int axis) { return softmax(x, axis); }

Tensor log_soft_maximum(const Tensor& x, int axis) {
  return apply(std::make_shared<LogSoftmaxOp>(axis), {x});
}

Tensor hard_maximum(const Tensor& x, int axis) {
  const Tensor places = along_axis(counting(x.size(axis)), axis, x.rank());
  return eq(folded(Fold::arg_max, x, axis), places).to(DType::f32);
}

Results batch_normalization(const NodeCall& call) {
  if (call.flag("training_mode")) {
    refuse("training mode is not supported; export the model after calling eval()");
  }
  const auto input = [&](size_t index) { return call.typed(index, DType::f32).flatten(); };
  // Without `spatial`, each element of an image is a channel.
  const Tensor x = call.flag("spatial", true) ? call[0] : call[0].flatten(1);
  return batch_norm(x, {input(1), input(2), input(3), input(4)}, call.real("epsilon", 1e-5F))
      .reshape(call[0].shape());
}

Tensor layer_normalized(const NodeCall& call, int axis, float epsilon) {
  const Tensor& x = call[0];
  const Shape features = sub_shape(x.shape(), axis, x.rank());
  const Shape row{features.elements()};
  const Tensor& weight = call.typed(1, DType::f32);
  const Tensor bias = call.has(2) ? call.typed(2, DType::f32) : filled_constant(features, 0);
  const auto normalized = [&](const Tensor& scale, const Tensor& shift) {
    const auto as_row = [&](const Tensor& part) { return part.expand(features).reshape(row); };
    return layer_norm(merged_from(x, axis), as_row(scale), as_row(shift), epsilon)
        .reshape(x.shape());
  };
  if (std::max(weight.rank(), bias.rank()) <= features.rank()) return normalized(weight, bias);
  return normalized(filled_constant(features, 1), filled_constant(features, 0)) *
             weight.expand(x.shape()) +
         bias.expand(x.shape());
}

void require_float_statistics(const NodeCall& call) {
  if (const int64_t type = call.integer("stash_type", 1); type != 1 && type != kFloat16) {
    refuse("stash_type {} is not supported", type_name(type));
  }
}

Results layer_normalization(const NodeCall& call) {
  require_float_statistics(call);
  const Tensor& x = call[0];
  const int axis = call.axis(-1);
  const float epsilon = call.real("epsilon", 1e-5F);
  const Tensor y = layer_normalized(call, axis, epsilon);
  if (call.output_count() == 1) return y;
  const Shape axes = sub_shape(row_major(x.rank()), axis, x.rank());
  const Tensor centre = mean(x, axes, true);
  const Tensor deviation = x - centre;
  const Tensor variance = mean(deviation * deviation, axes, true);
  return std::vector{y, centre, 1.0F / sqrt(variance + epsilon)};
}

Results rms_normalization(const NodeCall& call) {
  require_float_statistics(call);
  const Tensor& x = call[0];
  const Tensor& weight = call.typed(1, DType::f32);
  const Shape features = sub_shape(x.shape(), call.axis(-1), x.rank());
  const bool is_row = weight.rank() <= features.rank();
  const Tensor row = is_row ? weight.expand(features) : filled_constant(features, 1);
  const Tensor y = apply(std::make_shared<RmsNormOp>(call.real("epsilon", 1e-5F)),
                         {merged_from(x, call.axis(-1)), row.flatten()})
                       .reshape(x.shape());
  return is_row ? y : y * weight.expand(x.shape());
}

// Before opset 21, a group norm has a weight and a bias for each group.
Results group_normalization(const NodeCall& call) {
  require_float_statistics(call);
  const int64_t channels = call[0].size(1);
  const int64_t groups = checked_size("num_groups", call.integer("num_groups", channels), 1);
  const auto by_channel = [&](size_t index) {
    const Tensor& given = call.typed(index, DType::f32);
    if (given.elements() != groups) return given;
    return given.reshape({groups, 1}).expand({groups, channels / groups}).flatten();
  };
  return apply(std::make_shared<GroupNormOp>(groups, call.real("epsilon", 1e-5F)),
               {call[0], by_channel(1), by_channel(2)});
}

Results local_response_normalization(const NodeCall& call) {
  const Tensor& x = call[0];
  const int64_t size = checked_size("size", call.integer("size"), 1);
  // Pooled as images whose width is the channels, and whose channels are the pixels.
  const Tensor squares = unsqueezed((x * x).flatten(2), 1);
  const Tensor means =
      avg_pool2d(padded_along(squares, 2, {(size - 1) / 2, size / 2}, 0).permute({0, 3, 1, 2}),
                 {.window = {1, size}, .stride = 1});
  const Tensor base = means.permute({0, 2, 3, 1}).reshape(x.shape()) * call.real("alpha", 1e-4F) +
                      call.real("bias", 1);
  return x * evaluate(Function::exp, evaluate(Function::log, base) * -call.real("beta", 0.75F));
}

Results lp_normalization(const NodeCall& call) {
  const Tensor& x = call[0];
  const Shape axes{call.axis(-1)};
  const int64_t p = call.integer("p", 2);
  if (p != 1 && p != 2) refuse("p is {}, but must be 1 or 2", p);
  const Tensor norm =
      p == 1 ? sum(evaluate(Function::abs, x), axes, true) : sqrt(sum(x * x, axes, true));
  return x / where(eq(norm, 0.0F), 1.0F, norm);
}

Results mean_variance_normalization(const NodeCall& call) {
  const Shape axes(call.integers("axes").value_or(Integers{0, 2, 3}));
  const Tensor deviation = call[0] - mean(call[0], axes, true);
  return deviation / (sqrt(mean(deviation * deviation, axes, true)) + 1e-9F);
}

using enum Operator::Takes;

constexpr Operator kNormalizingOperators[] = {
    {"BatchNormalization", batch_normalization, 7, floats, 5,
     "epsilon momentum spatial training_mode"},
    {"GroupNormalization", group_normalization, 11, floats, 3, "epsilon num_groups stash_type"},
    {"Hardmax", spelled<along_one_axis<hard_maximum>>, 1, floats, 1, "axis"},
    {"InstanceNormalization", group_normalization, 6, floats, 3, "epsilon"},
    {"LRN", spelled<local_response_normalization>, 1, floats, 1, "alpha beta bias size"},
    {"LayerNormalization", layer_normalization, 1, floats, 3, "axis epsilon stash_type", 3},
    {"LogSoftmax", along_one_axis<log_soft_maximum>, 1, floats, 1, "axis"},
    {"LpNormalization", spelled<lp_normalization>, 1, floats, 1, "axis p"},
    {"MeanVarianceNormalization", spelled<mean_variance_normalization>, 9, floats, 1, "axes"},
    {"RMSNormalization", rms_normalization, 11, floats, 2, "axis epsilon stash_type"},
    {"SimplifiedLayerNormalization", rms_normalization, 1, floats, 2, "axis epsilon stash_type"},
    {"Softmax", along_one_axis<soft_maximum>, 1, floats, 1, "axis"},
};

}  // namespace

std::span<const Operator> normalizing_operators() { return kNormalizingOperators; }

}  // namespace tenscope::detail::onnx
