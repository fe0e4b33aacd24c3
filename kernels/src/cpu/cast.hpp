// Conversion between element types, as `Tensor::to` defines it.
#pragma once

#include "tenscope/shape.hpp"

namespace tenscope::detail::cpu {

/// Converts `count` elements. The steps between them are counted in elements.
using CastRow = void (*)(const void* in, int64_t in_step, void* out, int64_t out_step,
                         int64_t count);

/// Between equal types it copies the bits.
CastRow cast_row(DType from, DType to);

}  // namespace tenscope::detail::cpu
