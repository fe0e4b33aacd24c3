// The weights of the fast inner product.
//
// Winograd (1968) takes two terms of a sum with one multiplication:
//   x0 w0 + x1 w1 = (x0 + w1)(x1 + w0) - x0 x1 - w0 w1.
// The last two products are summed once for each row and once for each column, and the additions
// are free on a core whose adders work beside its multipliers. Of each three vectors of terms, the
// first two are such pairs, lane by lane.
//
// An addition loses the smaller operand's low bits. So powers of two first bring each column of the
// weights, each of their rows, and each row of x to a size of about 1.
//
// The rounding error then follows a row's largest inputs, even in a column whose weights for them
// are zero. A filter bank would lose its faint bands. So sparse weights stay as they were packed,
// for the plain product.
#pragma once

#include <vector>

#include "cpu/algorithms.hpp"
#include "cpu/simd/pack.hpp"

namespace tenscope::detail::cpu {

/// Packed panels, in which two rows come before each block of the depth: what each column was
/// divided by, and its sum of -w0 w1. A pair's rows and their single one follow each other. After
/// the panels comes what each row was divided by, which x must be multiplied by.
class BalancedLayout {
 public:
  /// The blocks are whole vectors.
  BalancedLayout(const SimdKernels& simd, int64_t columns, std::vector<int64_t> block_ends);

  int64_t width() const { return kBalancedVectors * packing_.lanes; }
  int64_t panels() const { return divide_up(columns_, width()); }
  int64_t depth() const { return block_ends_.back(); }
  int64_t panel_stride() const {
    return (depth() + kBalancedHeaderRows * std::ssize(block_ends_)) * width();
  }
  int64_t factors_offset() const { return panels() * panel_stride(); }
  /// Of the weights as `make_pack_op` gives them.
  int64_t packed_size() const { return packing_.padded(columns_) * depth(); }
  /// Either form fits.
  int64_t size() const { return std::max(factors_offset() + depth(), packed_size()); }
  /// The multiplications that the pairs save a row of x.
  int64_t saved_macs() const;

 private:
  friend class Balancer;
  friend struct BalanceOp;

  int64_t columns_;
  Packing packing_;
  std::vector<int64_t> block_ends_;
};

/// From a result of `make_pack_op` for each layout. The matrices follow each other, and one more
/// element says whether they are balanced. If one is sparse, none is.
OpPtr make_balance_op(std::vector<BalancedLayout> layouts);

/// `size` is that of all the layouts.
inline bool are_balanced(const void* weights, int64_t size) {
  return static_cast<const float*>(weights)[size] != 0;
}

/// Whether weights of this shape can be balanced, and are large enough to try.
bool suits_balancing(const Tensor& weight, const Target& target);

/// The estimate for a product that would else do `direct`.
Work balanced_work(Work direct, const Shape& weight, const SimdKernels& simd);

/// Scratch memory for each worker's balanced rows of A.
class BalancedRows {
 public:
  BalancedRows(const Target& target, int64_t rows, int64_t depth, ScratchLayout& scratch)
      : simd_(target.simd),
        values_(scratch.add<float>(rows * depth, target.threads)),
        scales_(scratch.add<RowScale>(rows, target.threads)) {}

  /// The block, with its A balanced into the worker's rows from `first_row` on.
  GemmBlock balance(const Launch& launch, GemmBlock block, const float* factors, int worker,
                    int64_t first_row = 0) const;

 private:
  const SimdKernels& simd_;
  ScratchLayout::Array<float> values_;
  ScratchLayout::Array<RowScale> scales_;
};

}  // namespace tenscope::detail::cpu
