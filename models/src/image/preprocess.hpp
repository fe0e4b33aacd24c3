// From pixels to a model's input, with the rounding of torchvision and timm.
#pragma once

#include <span>

#include "image/resize.hpp"
#include "image/rgb_image.hpp"
#include "tenscope/image.hpp"

namespace tenscope::detail {

/// Throws `InvalidInput`, naming the field. The functions below expect values that pass.
void check_preprocessing(const Preprocessing& preprocessing);

/// The size that a picture is scaled to, and the centre crop within it.
ResizeWindow centre_window(Size2d picture, const Preprocessing& preprocessing);

/// Resizes and crops.
RgbImage cropped(const RgbImage& image, const Preprocessing& preprocessing);

/// Writes the picture's three normalised planes, one after the other, or else its pixels.
void normalise(const RgbImage& image, const Preprocessing& preprocessing, std::span<float> values,
               bool channels_last = false);

}  // namespace tenscope::detail
