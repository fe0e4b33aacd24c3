// The model families.
#pragma once

#include <functional>

#include "tenscope/detail/architecture.hpp"
#include "tenscope/layers.hpp"

namespace tenscope::detail {

/// Images to logits.
using Classifier = std::function<Tensor(const Tensor&)>;

/// Layers are named as in torchvision.
Classifier make_forward(const Weights& weights, const ResNetConfig& config);
/// Layers are named as in timm.
Classifier make_forward(const Weights& weights, const VitConfig& config);

}  // namespace tenscope::detail
