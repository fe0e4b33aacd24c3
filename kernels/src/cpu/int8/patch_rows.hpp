// The rows of A for an int8 product: where each starts, in the type that the instruction takes.
#pragma once

#include "cpu/product.hpp"

namespace tenscope::detail::cpu {

/// What `PatchRows` and `DepthwiseRows` are made for. A linear layer's rows are the lines of an
/// image that is one pixel wide.
struct RowSource {
  Patches patches;
  /// Of x, as [images, channels, height, width].
  Shape strides;
  Conversion conversion;
  /// The rows that a worker takes at once.
  int64_t most_rows;
  int workers;
};

/// Each worker copies the lines that its rows need, padded with the zero point and converted. If
/// the images will do as they are, it reads them in place.
class PatchRows {
 public:
  /// `overread` is how many values past a patch are read, to be multiplied by 0.
  PatchRows(const RowSource& source, int64_t overread, const Int8Kernels& kernels,
            ScratchLayout& scratch);

  /// Bytes from the start of a patch to each line of the window, or to each tap.
  std::vector<int64_t> segments(bool by_lines) const;
  int64_t line_bytes() const { return line_bytes_; }
  int64_t word_stride() const { return kWordBytes; }

  const std::byte* const* fill(const Launch& launch, Range rows, int worker) const;

 private:
  void stage(const Launch& launch, Range lines, int worker) const;
  void copy_pixels(const uint8_t* from, int64_t count, uint8_t* to) const;

  RowSource source_;
  const Int8Kernels& kernels_;
  /// The part of a padded image that patches cover.
  Size2d covered_ = 0;
  /// A window of one line skips the lines between its strides.
  int64_t line_step_;
  bool staged_;
  int64_t line_bytes_;
  ScratchLayout::Array<const std::byte*> starts_;
  ScratchLayout::Array<std::byte> lines_;
  ScratchLayout::Array<uint8_t> unconverted_;
};

/// Makes a word of the values that lie above each other in a column of the window, so that one
/// instruction takes several taps of each channel.
class DepthwiseRows {
 public:
  DepthwiseRows(const RowSource& source, const Int8Kernels& kernels, ScratchLayout& scratch);

  /// Bytes from the start of a patch to each column of the window.
  std::vector<int64_t> segments() const;
  int64_t word_stride() const { return plane_bytes_; }

  const std::byte* const* fill(const Launch& launch, Range rows, int worker) const;

 private:
  void interleave(const Launch& launch, int64_t line, Range columns, std::byte* words,
                  const uint8_t* zeros) const;

  RowSource source_;
  const Int8Kernels& kernels_;
  int64_t lines_per_word_;
  int64_t plane_bytes_;
  ScratchLayout::Array<const std::byte*> starts_;
  ScratchLayout::Array<std::byte> planes_;
  ScratchLayout::Array<uint8_t> zeros_;
};

}  // namespace tenscope::detail::cpu
