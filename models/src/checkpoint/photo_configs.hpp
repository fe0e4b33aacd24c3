// What the configs of a model say about photos and classes.
#pragma once

#include <filesystem>
#include <optional>

#include "checkpoint/model_config.hpp"
#include "checkpoint/preprocessing_config.hpp"
#include "tenscope/detail/network.hpp"

namespace tenscope::detail {

/// From timm's settings in `config`, or else from the file. False if neither is there.
bool read_preprocessing(Network& network, const ModelConfig& config,
                        const std::optional<std::filesystem::path>& preprocessor_config,
                        ImageProcessor processor);

/// Gives an ONNX model that takes photos the preprocessing and the labels of the configs beside it.
/// The model runs without them, so one that can't be used only leaves a warning.
void read_configs_beside(const std::filesystem::path& model, Network& network);

}  // namespace tenscope::detail
