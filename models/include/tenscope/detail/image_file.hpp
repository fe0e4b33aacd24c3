// One photo at a time, for callers that cannot hold them all.
#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "tenscope/detail/network.hpp"

namespace tenscope::detail {

/// Throws what `load_images` would, and keeps nothing.
void check_images(std::span<const std::filesystem::path> files, const Preprocessing& preprocessing);

/// How a model takes photos: as normalised f32, or as the u8 that they are.
struct PhotoFormat {
  DType dtype = DType::f32;
  bool channels_last = false;
  Size2d size = -1;
  /// Without a batch, it takes one photo.
  bool batched = true;

  Shape shape(int64_t batch) const {
    const Shape all = channels_last ? Shape{batch, size.height, size.width, 3}
                                    : Shape{batch, 3, size.height, size.width};
    return batched ? all : Shape{all[1], all[2], all[3]};
  }
  /// As a batch, whether the model takes one or not.
  Shape shape_of_one() const { return PhotoFormat{dtype, channels_last, size}.shape(1); }
};

/// Unset for an input that photos can't fill at this shape, or else at its declared one. A size
/// that is free, in either, is -1.
std::optional<PhotoFormat> photo_format(const DeclaredInput& input, const Shape& shape);
std::optional<PhotoFormat> photo_format(const DeclaredInput& input);

/// Writes `slot` as a `Preprocessor` does.
void load_image(const std::filesystem::path& file, const Preprocessing& preprocessing,
                const Tensor& slot);

}  // namespace tenscope::detail
