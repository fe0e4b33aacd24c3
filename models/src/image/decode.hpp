// From a file to pixels.
#pragma once

#include "image/rgb_image.hpp"
#include "tenscope/detail/input_file.hpp"

namespace tenscope::detail {

/// The upright picture in a JPEG or PNG file, whatever the file is called.
RgbImage decode_image(const InputFile& file);
/// The same from its bytes. Errors start with `name`.
RgbImage decode_image(std::string_view bytes, std::string_view name);

}  // namespace tenscope::detail
