// Each library's way of saying how a photo becomes the model's input.
#pragma once

#include "json.hpp"
#include "tenscope/image.hpp"

namespace tenscope::detail {

// Settings that are left out get the library's defaults. Those that `Preprocessing` cannot express
// are refused.

/// From the "pretrained_cfg" of timm's config.json.
Preprocessing timm_preprocessing(const Json& settings);

/// The image processors that transformers pairs with its ResNet and with its ViT.
enum class ImageProcessor : uint8_t { convnext, vit };

/// From preprocessor_config.json. `processor` holds if the file names none.
Preprocessing transformers_preprocessing(const Json& settings, ImageProcessor processor);

}  // namespace tenscope::detail
