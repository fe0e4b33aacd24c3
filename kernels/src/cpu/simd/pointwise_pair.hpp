// Two 1x1 convolutions in a row as one op, as at the end of a bottleneck and the start of the next.
#pragma once

#include "cpu/algorithms.hpp"
#include "cpu/simd/fused_op.hpp"

namespace tenscope::detail::cpu {

/// The second reads each block of the first one's result while that is in cache. Both results are
/// kept, since the first is usually a residual too.
struct PointwisePairOp final : FusedOp {
  /// The first four are the first convolution's.
  enum Input : uint8_t { kSecondWeight = 4, kSecondBias };

  std::array<Activation, 2> activations{};

  std::string_view kind() const override { return "conv2d"; }
};

}  // namespace tenscope::detail::cpu
