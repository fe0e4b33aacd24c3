#pragma once

#include "checkpoint/checkpoint.hpp"
#include "checkpoint/model_config.hpp"

namespace tenscope::detail {

/// The ResNet or ViT of the checkpoint's sizes, without a name; empty if it holds neither. Throws
/// `InvalidInput` for a ViT whose number of heads nothing tells.
std::optional<Architecture> infer_architecture(const Checkpoint& checkpoint,
                                               const ModelConfig& config);

}  // namespace tenscope::detail
