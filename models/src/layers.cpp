#include "tenscope/layers.hpp"

#include <fmt/format.h>

#include <cmath>

#include "tenscope/error.hpp"

namespace tenscope {
namespace {

// Random weights are chosen so that a layer's output is about as large as its input. Through any
// depth, activations then stay far from overflow and from subnormals, which would distort timings.
constexpr Weights::Range kNearZero = {-0.1F, 0.1F};
constexpr Weights::Range kNearOne = {0.8F, 1.2F};
constexpr Weights::Range kVariance = {0.6F, 1.6F};

// Each output sums `shape[1] * shape[2] * ...` products, and the variance is one over that.
Tensor weight_matrix(const Weights& weights, const Shape& shape) {
  float fan_in = 1;
  for (int axis = 1; axis < shape.rank(); ++axis) fan_in *= static_cast<float>(shape[axis]);
  const float bound = std::sqrt(3 / fan_in);
  return weights.parameter("weight", shape, {-bound, bound});
}

Tensor scale_vector(const Weights& weights, int64_t size) {
  return weights.parameter("weight", {size}, kNearOne);
}

Tensor bias_vector(const Weights& weights, int64_t size) {
  return weights.parameter("bias", {size}, kNearZero);
}

int64_t channels_per_group(const Weights& weights, const Conv2dConfig& config) {
  if (config.groups < 1 || config.in_channels % config.groups != 0 ||
      config.out_channels % config.groups != 0) {
    throw InvalidInput(fmt::format(
        "conv2d {}: groups is {}, but must be positive and divide {} and {} channels",
        in_quotes(weights.path()), config.groups, config.in_channels, config.out_channels));
  }
  return config.in_channels / config.groups;
}

}  // namespace

Linear::Linear(const Weights& weights, int64_t in_features, int64_t out_features, bool bias)
    : path_(weights.path()),
      weight_(weight_matrix(weights, {out_features, in_features})),
      bias_(bias ? bias_vector(weights, out_features) : Tensor()) {}

Tensor Linear::operator()(const Tensor& x, Where where) const {
  const LayerScope scope(path_);
  return linear(x, weight_, bias_, where);
}

Conv2d::Conv2d(const Weights& weights, const Conv2dConfig& config)
    : path_(weights.path()),
      options_{config.stride, config.padding, config.dilation, config.groups},
      weight_(weight_matrix(weights, {config.out_channels, channels_per_group(weights, config),
                                      config.kernel.height, config.kernel.width})),
      bias_(config.bias ? bias_vector(weights, config.out_channels) : Tensor()) {}

Tensor Conv2d::operator()(const Tensor& x, Where where) const {
  const LayerScope scope(path_);
  return conv2d(x, weight_, bias_, options_, where);
}

BatchNorm2d::BatchNorm2d(const Weights& weights, int64_t channels, float epsilon)
    : path_(weights.path()),
      weights_{scale_vector(weights, channels), bias_vector(weights, channels),
               weights.buffer("running_mean", {channels}, kNearZero),
               weights.buffer("running_var", {channels}, kVariance)},
      epsilon_(epsilon) {}

Tensor BatchNorm2d::operator()(const Tensor& x, Where where) const {
  const LayerScope scope(path_);
  return batch_norm(x, weights_, epsilon_, where);
}

LayerNorm::LayerNorm(const Weights& weights, int64_t features, float epsilon)
    : path_(weights.path()),
      weight_(scale_vector(weights, features)),
      bias_(bias_vector(weights, features)),
      epsilon_(epsilon) {}

Tensor LayerNorm::operator()(const Tensor& x, Where where) const {
  const LayerScope scope(path_);
  return layer_norm(x, weight_, bias_, epsilon_, where);
}

}  // namespace tenscope
