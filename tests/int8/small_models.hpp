// Networks that are wide enough for int8, and small enough to run at once.
#pragma once

#include <doctest/doctest.h>

#include "support/checks.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {

inline Tensor seeded_weight(const Shape& shape, uint64_t seed) {
  return Tensor::random(shape, seed) *
         std::sqrt(static_cast<float>(shape[0]) / static_cast<float>(shape.elements()));
}

/// A stem, a pool, a residual block, a depthwise and a grouped convolution, and a linear head.
inline Model small_cnn(const ModelOptions& options, uint64_t seed = 0) {
  const std::vector<Tensor> w = {
      seeded_weight({32, 3, 3, 3}, seed),      seeded_weight({32, 32, 3, 3}, seed + 1),
      seeded_weight({32, 32, 1, 1}, seed + 2), seeded_weight({32, 1, 3, 3}, seed + 3),
      seeded_weight({48, 16, 3, 3}, seed + 4), seeded_weight({10, 48}, seed + 5)};
  const auto forward = [w](const Tensor& images) {
    const auto conv = [&](const char* name, const Tensor& x, size_t i, const Conv2dOptions& how) {
      const LayerScope layer(name);
      return conv2d(x, w[i], {}, how);
    };
    Tensor x = max_pool2d(relu(conv("stem", images, 0, {.padding = 1})), {3, 2, 1});
    x = relu(conv("expand", relu(conv("block", x, 1, {.padding = 1})), 2, {}) + x);
    x = relu6(conv("depthwise", x, 3, {.stride = 2, .padding = 1, .groups = 32}));
    x = mean(conv("grouped", x, 4, {.groups = 2}), {2, 3});
    const LayerScope layer("head");
    return linear(x, w[5]);
  };
  Model model("cnn", forward, options);
  return model;
}

/// One encoder block on [batch, 20, 64].
inline Model small_encoder(const ModelOptions& options) {
  const std::vector<Tensor> w = {seeded_weight({192, 64}, 1), seeded_weight({96, 64}, 2),
                                 seeded_weight({64, 96}, 3), Tensor::full({64}, 1),
                                 Tensor::zeros({64})};
  const auto forward = [w](std::span<const Tensor> inputs) {
    const Tensor qkv = linear(layer_norm(inputs[0], w[3], w[4]), w[0]).reshape({-1, 20, 3, 1, 64});
    const auto part = [&](int64_t i) { return qkv.select(2, i).transpose(1, 2); };
    const Tensor x = inputs[0] + attention(part(0), part(1), part(2)).reshape({-1, 20, 64});
    return std::vector{x + linear(gelu(linear(x, w[1])), w[2])};
  };
  return {"encoder", {{"input", DType::f32, {"batch", 20, 64}}}, {"output"}, forward, options};
}

/// Images of different brightness and colour, so that their classes differ.
inline Tensor varied_images(int64_t count, uint64_t seed) {
  return Tensor::random({count, 3, 16, 16}, seed) +
         Tensor::random({count, 3, 1, 1}, seed + 1) * 2.0F;
}

inline Int8Scales small_cnn_scales() {
  return Int8Scales::calibrate(small_cnn({}), NamedTensors{{"input", varied_images(16, 10)}});
}

inline SweepOptions quick_sweep(std::vector<std::string> precisions) {
  return {.batch_sizes = {1},
          .threads = {1},
          .precisions = std::move(precisions),
          .warmup = 0,
          .iterations = 1,
          .input_size = 16};
}

}  // namespace tenscope::testing
