// Each library's way of saying how a photo becomes the model's input.
#pragma once

#include "json.hpp"
#include "tenscope/image.hpp"

namespace tenscope::detail {

// Settings that are left out get the library's defaults. Those that `Preprocessing` cannot express
// are refused.

/// From the "pretrained_cfg" of timm's config.json.
Preprocessing timm_preprocessing(const Json& settings);

/// The image processors that transformers pairs with its ResNet and with its ViT. Any `other`
/// does only the steps that its file lists, and a photo that it would not crop is squashed.
enum class ImageProcessor : uint8_t { convnext, vit, other };

/// From preprocessor_config.json. `processor` holds if the file names none.
Preprocessing transformers_preprocessing(const Json& settings, ImageProcessor processor);

/// Whether that file leaves a photo uncropped and in its own proportions, which no fixed size can.
bool keeps_proportions(const Json& settings);

/// A warning for each step that the file switches on, such as "do_flip_channel_order", and that
/// `transformers_preprocessing` does not read.
std::vector<std::string> ignored_preprocessing(const Json& settings);

}  // namespace tenscope::detail
