// The weights of the fast inner product.
//
// Winograd (1968) takes two terms of a sum with one multiplication:
//   x0 w0 + x1 w1 = (x0 + w1)(x1 + w0) - x0 x1 - w0 w1.
// The last two products are summed once for each row and once for each column, and the additions
// are free on a core whose adders work beside its multipliers. Of each four terms, the first two
// are such a pair.
//
// An addition loses the smaller operand's low bits. So powers of two first bring each column of the
// weights, each of their rows, and each row of x to a size of about 1.
//
// The rounding error then follows a row's largest inputs, even in a column whose weights for them
// are zero. A filter bank would lose its faint bands. So sparse weights stay as they are, in the
// same layout, for the plain product.
#pragma once

#include <vector>

#include "tenscope/detail/op.hpp"

namespace tenscope::detail::cpu {

/// Packed panels, in which two rows come before each block of the depth: what each column was
/// divided by, and its sum of -w0 w1. After the panels comes what each row was divided by, which x
/// must be multiplied by, and last whether the weights are balanced at all.
struct BalancedLayout {
  int64_t panels;
  int64_t width;
  /// Each a multiple of four.
  std::vector<int64_t> block_ends;

  int64_t depth() const { return block_ends.back(); }
  int64_t panel_stride() const;
  int64_t factors_offset() const { return panels * panel_stride(); }
  int64_t flag_offset() const { return factors_offset() + depth(); }
  bool is_balanced(const float* weights) const { return weights[flag_offset()] != 0; }
};

/// From the result of `make_pack_op` for one matrix.
OpPtr make_balance_op(BalancedLayout layout);

}  // namespace tenscope::detail::cpu
