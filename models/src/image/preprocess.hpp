// The geometry of preprocessing, with the rounding of torchvision and timm.
#pragma once

#include "image/resize.hpp"
#include "tenscope/image.hpp"

namespace tenscope::detail {

/// Throws `InvalidInput`, naming the field. The functions below expect values that pass.
void check_preprocessing(const Preprocessing& preprocessing);

/// The size that a picture is scaled to, and the centre crop within it.
ResizeWindow centre_window(Size2d picture, const Preprocessing& preprocessing);

}  // namespace tenscope::detail
