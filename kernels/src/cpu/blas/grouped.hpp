// The `blas` set's convolutions of several groups, and what all of its products share.
#pragma once

#include "cpu/product.hpp"

namespace tenscope::detail::cpu {

/// The most elements of a patch matrix or of scores that a thread holds.
inline constexpr int64_t kMostTileElements = int64_t{1} << 19;

/// Adds the bias and the residual to `columns` of one row of a product's result, and activates it.
void finish_row(const Launch& launch, const Product& product, int64_t row, Range columns);

}  // namespace tenscope::detail::cpu
