// One photo at a time, for callers that cannot hold them all.
#pragma once

#include <filesystem>
#include <span>

#include "tenscope/image.hpp"

namespace tenscope::detail {

/// Throws what `load_images` would, and keeps nothing.
void check_images(std::span<const std::filesystem::path> files, const Preprocessing& preprocessing);

/// Writes [3, height, width]. The preprocessing must have been checked.
void load_image(const std::filesystem::path& file, const Preprocessing& preprocessing,
                std::span<float> pixels);

}  // namespace tenscope::detail
