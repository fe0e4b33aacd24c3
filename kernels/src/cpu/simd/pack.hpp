// The layout in which the register tile reads the second operand of a product.
#pragma once

#include "cpu/simd/winograd_forms.hpp"
#include "tenscope/detail/op.hpp"

namespace tenscope::detail::cpu {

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

/// [batches, columns, depth] or [columns, depth] to [batches, panels, depth, width].
OpPtr make_pack_op(int64_t width);

/// A convolution's weight to those of the form's products: [matrices, panels, depth, width].
OpPtr make_winograd_pack_op(FastForm form, int64_t width);

}  // namespace tenscope::detail::cpu
