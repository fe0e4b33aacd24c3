// From a file to pixels.
#pragma once

#include "image/rgb_image.hpp"
#include "tenscope/detail/input_file.hpp"

namespace tenscope::detail {

/// The upright picture in a JPEG or PNG file, whatever the file is called.
RgbImage decode_image(const InputFile& file);

}  // namespace tenscope::detail
