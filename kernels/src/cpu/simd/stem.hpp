// A convolution of an image's few channels, with its padding and the max pooling after it.
#pragma once

#include "cpu/algorithms.hpp"
#include "cpu/simd/fused_op.hpp"

namespace tenscope::detail::cpu {

/// Its inputs are the convolution's. That one's result only ever exists a few lines at a time.
struct PooledStemOp final : FusedOp {
  PooledStemOp(Conv2dOp first, Pool2dOp second)
      : convolution(std::move(first)), pool(std::move(second)) {}
  Conv2dOp convolution;
  Pool2dOp pool;

  std::string_view kind() const override { return convolution.kind(); }
  std::string attributes() const override {
    return convolution.attributes() + " pooled " + pool.attributes();
  }
};

/// The most pixels on a side of a window that is pooled on the way.
inline constexpr int64_t kMostStemPool = 4;

/// `inputs` are the convolution's, and `lines` those of its result in all images.
bool is_stem(const Conv2dOp& op, Inputs inputs, int64_t lines, const Target& target);

}  // namespace tenscope::detail::cpu
