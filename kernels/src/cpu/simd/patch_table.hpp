// The table through which a register tile finds a convolution's patches in the image.
#pragma once

#include "cpu/product.hpp"

namespace tenscope::detail::cpu {

/// One table for each worker, laid out as `GemmBlock::a_table`.
class PatchTable {
 public:
  struct Sizes {
    /// The segments of a line of the window: 1, or one for each tap.
    int64_t segments_per_line;
    int64_t most_rows;
    int workers;
  };

  PatchTable(const Patches& patches, const Sizes& sizes, ScratchLayout& scratch);

  /// Called once in each launch, before its tasks.
  void reset(const Launch& launch) const;
  /// A worker that asks for the same rows again finds them filled in.
  const float* const* for_rows(const Launch& launch, Range rows, int worker) const;

 private:
  void fill_line(const Launch& launch, Range run, int64_t stride, const float** table) const;

  Patches patches_;
  Sizes sizes_;
  int64_t segment_length_;
  ScratchLayout::Array<float> zeros_;
  ScratchLayout::Array<int64_t> first_rows_;
  ScratchLayout::Array<const float*> tables_;
};

}  // namespace tenscope::detail::cpu
