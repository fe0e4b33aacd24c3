// The decoders of the two formats, and what they share.
#pragma once

#include <csetjmp>
#include <string_view>

#include "image/orientation.hpp"
#include "image/rgb_image.hpp"

namespace tenscope::detail {

/// The bytes of an image file, and what errors call it.
struct EncodedImage {
  std::string_view bytes;
  std::string_view name;

  [[noreturn]] void reject(std::string_view problem) const;
};

/// A picture as its file holds it, which may be on its side.
struct StoredImage {
  RgbImage pixels;
  ImageMetadata metadata;
};

StoredImage decode_jpeg(const EncodedImage& file);
StoredImage decode_png(const EncodedImage& file);

/// Refuses a size that no photo has, before any memory is spent on it.
void check_image_size(const EncodedImage& file, int64_t height, int64_t width);

/// Runs `calls` into a C library that reports errors by a jump to `target`; false if it jumped.
/// The jump leaves only the frame of `calls`, which must hold nothing that has a destructor.
template <class Calls>
[[gnu::noinline]] bool completes(std::jmp_buf& target, const Calls& calls) {
  if (setjmp(target) != 0) return false;
  calls();
  return true;
}

}  // namespace tenscope::detail
