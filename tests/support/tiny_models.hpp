// Small whole models with the logits that PyTorch gives, for any back end's suite.
// tests/fixtures/make_models.py made them.
#pragma once

#include <string>
#include <vector>

#include "support/checks.hpp"
#include "tenscope/detail/architecture.hpp"
#include "tenscope/detail/safetensors.hpp"

namespace tenscope::testing {

inline constexpr detail::Architecture kTinyResNet = {
    "tiny_resnet", detail::ResNetConfig{detail::ResNetConfig::Block::basic, {1, 2, 1, 1}, 4}};
inline constexpr detail::Architecture kTinyBottleneck = {
    "tiny_bottleneck",
    detail::ResNetConfig{detail::ResNetConfig::Block::bottleneck, {1, 2, 1, 1}, 4}};
inline constexpr detail::Architecture kTinyVit = {
    "tiny_vit",
    detail::VitConfig{.patch = 4, .width = 24, .depth = 2, .heads = 3, .mlp_width = 36}};

struct TinyModel {
  /// Its folder in tests/fixtures/models.
  std::string name;
  detail::Architecture architecture;
  /// As PyTorch counts them.
  int64_t parameters;
  /// The inputs for which there are logits, as "HEIGHTxWIDTH". Their batch sizes differ.
  std::vector<std::string> sizes;

  detail::Network network() const {
    return detail::build_network(architecture, {.weights = fixture("models") / name});
  }
  static Tensor input(const std::string& size) {
    return load_tensor(fixture("models/inputs.safetensors"), size);
  }
  Tensor logits(const std::string& size) const {
    return load_tensor(fixture("models/logits.safetensors"), name + "/" + size);
  }
};

inline std::vector<TinyModel> tiny_models() {
  return {{"resnet_basic", kTinyResNet, 21467, {"67x50", "16x16"}},
          {"resnet_bottleneck", kTinyBottleneck, 35083, {"67x50", "16x16"}},
          {"vit_timm", kTinyVit, 10399, {"16x16", "12x12", "28x28", "32x8"}},
          {"vit_torchvision", kTinyVit, 10399, {"16x16", "12x12", "28x28"}},
          {"vit_transformers", kTinyVit, 10399, {"16x16", "12x12", "28x28", "32x8"}}};
}

inline TinyModel tiny_model(std::string_view name) {
  for (const TinyModel& model : tiny_models()) {
    if (model.name == name) return model;
  }
  throw std::invalid_argument("no tiny model is called " + std::string(name));
}

}  // namespace tenscope::testing
