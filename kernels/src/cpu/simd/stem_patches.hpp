// The patches of a stem, a band of lines at a time. A worker copies the band's input, padded, into
// planes, where a table of offsets finds each element of a patch. With so few channels, that beats
// a table of pointers to the patch's lines.
#pragma once

#include <vector>

#include "cpu/algorithms.hpp"
#include "cpu/product.hpp"

namespace tenscope::detail::cpu {

/// Winograd's F(3, 4), which stem.cpp applies down the columns.
inline constexpr int64_t kStemPoints = 6;
inline constexpr int64_t kStemTaps = 4;
inline constexpr int64_t kStemLines = kStemPoints - kStemTaps + 1;

class StemPatches {
 public:
  /// `strides` are the input's. A band is one line of the result, or `kStemLines` for Winograd.
  StemPatches(const Target& target, const Conv2dOptions& options, const ConvShapes& shapes,
              const Shape& strides, bool winograd, ScratchLayout& scratch);

  int64_t band_lines() const { return band_lines_; }
  /// Of an image. Elsewhere, bands are counted through all images.
  int64_t bands() const { return bands_; }
  /// The elements of all the planes of one line of the input.
  int64_t line_size() const { return at_.in[1] * plane_width_; }

  /// Fills the worker's planes, as [line, channel, padded width], and returns them.
  float* copy(const Launch& launch, int64_t band, int worker) const;

  /// What the next band adds to this one's input.
  PrefetchRange lines_after(const Launch& launch, int64_t band) const;

  /// A line of the result from these planes, without its destination, bias and activation.
  GemmBlock product(const float* planes, const float* panels) const;

 private:
  const SimdKernels& simd_;
  Conv2dOptions options_;
  ConvShapes at_;
  Shape strides_;
  int64_t band_lines_;
  int64_t bands_;
  int64_t input_lines_;
  int64_t plane_width_;
  std::vector<int64_t> offsets_;
  ScratchLayout::Array<float> planes_;
};

}  // namespace tenscope::detail::cpu
