// Photos as model input.
#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "tenscope/ops.hpp"

namespace tenscope {

/// How a photo becomes a model's input. The defaults are torchvision's for ImageNet.
struct Preprocessing {
  enum class Filter : uint8_t { nearest, bilinear, bicubic, lanczos };

  /// The size of the result, at most 16384 on a side.
  Size2d size = 224;
  /// The photo is scaled until `size` is this share of its short side, then cropped in the centre.
  /// From 0.01 to 1.
  double crop_fraction = 0.875;
  /// Scales each side on its own to `size / crop_fraction`, without keeping the aspect ratio.
  bool squash = false;
  Filter filter = Filter::bilinear;
  /// Each channel becomes (value * rescale - mean) / std, with values from 0 to 255.
  float rescale = 1.0F / 255;
  std::array<float, 3> mean = {0.485F, 0.456F, 0.406F};
  std::array<float, 3> std = {0.229F, 0.224F, 0.225F};
};

/// JPEG and PNG files as one [files, 3, height, width] tensor, upright and in RGB.
/// Throws `InvalidInput` for a file that is no such image, is damaged, or is above 250 megapixels.
Tensor load_images(const std::vector<std::filesystem::path>& files,
                   const Preprocessing& preprocessing = {});

/// The names of a model's classes, from a text file with one on each line, or from a config.json.
std::vector<std::string> load_labels(const std::filesystem::path& file);

}  // namespace tenscope
