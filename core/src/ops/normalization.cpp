// Norms and softmax.
#include "tenscope/detail/ops/normalization.hpp"
#include "ops/checks.hpp"

namespace tenscope {
namespace detail {

ResultTypes BatchNormOp::infer(Inputs inputs) const {
  const Tensor& x = inputs[kX];
  require_defined(kind(), "x", x);
  const Shape channels = {x.shape()[checked_axis(kind(), 1, x.shape())]};
  require_shape(kind(), "weight", inputs[kWeight], channels);
  require_shape(kind(), "bias", inputs[kBias], channels);
  require_shape(kind(), "running_mean", inputs[kMean], channels);
  require_shape(kind(), "running_var", inputs[kVariance], channels);
  return {x.dtype(), x.shape()};
}

Cost BatchNormOp::cost(Inputs /*inputs*/, const Shape& output) const {
  return {0, 2 * output.elements()};
}

std::string BatchNormOp::attributes() const { return fmt::to_string(epsilon); }

ResultTypes LayerNormOp::infer(Inputs inputs) const {
  const Tensor& x = inputs[0];
  require_defined(kind(), "x", x);
  const Shape features = {x.shape()[checked_axis(kind(), -1, x.shape())]};
  require_shape(kind(), "weight", inputs[1], features);
  require_shape(kind(), "bias", inputs[2], features);
  return {x.dtype(), x.shape()};
}

// Sum, centre, square, sum, divide, scale, shift.
Cost LayerNormOp::cost(Inputs /*inputs*/, const Shape& output) const {
  return {0, 7 * output.elements()};
}

std::string LayerNormOp::attributes() const { return fmt::to_string(epsilon); }

ResultTypes RmsNormOp::infer(Inputs inputs) const {
  require_shape(kind(), "weight", inputs[1], {inputs[0].size(-1)});
  return type_of(inputs[0]);
}

// Square, sum, divide, scale.
Cost RmsNormOp::cost(Inputs /*inputs*/, const Shape& output) const {
  return {0, 4 * output.elements()};
}

std::string RmsNormOp::attributes() const { return fmt::to_string(epsilon); }

ResultTypes GroupNormOp::infer(Inputs inputs) const {
  const int64_t channels = inputs[0].size(1);
  if (groups < 1 || channels % groups != 0) {
    reject(kind(), "groups is {}, but must be positive and divide the {} channels", groups,
           channels);
  }
  require_shape(kind(), "weight", inputs[1], {channels});
  require_shape(kind(), "bias", inputs[2], {channels});
  return type_of(inputs[0]);
}

Cost GroupNormOp::cost(Inputs inputs, const Shape& output) const {
  return LayerNormOp(epsilon).cost(inputs, output);
}

std::string GroupNormOp::attributes() const { return fmt::format("{} {}", groups, epsilon); }

ResultTypes SoftmaxOp::infer(Inputs inputs) const { return {inputs[0].dtype(), inputs[0].shape()}; }

Cost SoftmaxOp::cost(Inputs /*inputs*/, const Shape& output) const {
  return {0, kFlopsPerElement * output.elements()};
}

std::string SoftmaxOp::attributes() const { return fmt::to_string(axis); }

}  // namespace detail

using namespace detail;

Tensor batch_norm(const Tensor& x, const BatchNormWeights& weights, float epsilon, Where where) {
  return apply(std::make_shared<BatchNormOp>(epsilon),
               {x, weights.weight, weights.bias, weights.running_mean, weights.running_var}, where);
}

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, float epsilon,
                  Where where) {
  return apply(std::make_shared<LayerNormOp>(epsilon), {x, weight, bias}, where);
}

Tensor softmax(const Tensor& x, int axis, Where where) {
  require_defined("softmax", "x", x);
  return apply(std::make_shared<SoftmaxOp>(checked_axis("softmax", axis, x.shape())), {x}, where);
}

}  // namespace tenscope
