// The layout in which the register tile reads the second operand of a product.
#pragma once

#include "cpu/simd/simd_kernels.hpp"
#include "cpu/simd/winograd_forms.hpp"
#include "tenscope/detail/op.hpp"

namespace tenscope::detail::cpu {

/// A packed matrix is a series of panels, each [depth, width]. The last has only as many vectors as
/// its columns need, so a product reads little padding.
struct Packing {
  explicit Packing(const SimdKernels& simd) : width(simd.panel_width), lanes(simd.lanes) {}

  int64_t padded(int64_t columns) const { return round_up(columns, lanes); }
  /// Of the panel that holds `column`, in a matrix with so many.
  int64_t width_at(int64_t column, int64_t columns) const {
    return std::min(width, padded(columns) - column / width * width);
  }
  /// Where row `k` of that column is.
  int64_t offset(int64_t column, int64_t k, int64_t columns, int64_t depth) const {
    return column / width * width * depth + k * width_at(column, columns) + column % width;
  }

  int64_t width;
  int64_t lanes;
};

/// A matrix [columns, depth] with any strides.
struct PackSource {
  const float* data;
  int64_t columns;
  int64_t depth;
  int64_t column_stride;
  int64_t depth_stride;
};

/// Writes [panels, depth, width]: each panel holds `width` columns, the last filled with zeros.
void pack_panels(const PackSource& source, int64_t width, float* panels);

/// [batches, columns, depth] or [columns, depth] to [batches, packed matrix].
OpPtr make_pack_op(const SimdKernels& simd);

/// A convolution's weight to those of the form's products: [matrices, packed matrix].
OpPtr make_winograd_pack_op(FastForm form, const SimdKernels& simd);

}  // namespace tenscope::detail::cpu
