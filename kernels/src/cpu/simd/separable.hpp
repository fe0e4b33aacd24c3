// A depthwise convolution with the 1x1 convolution before it, or after it, or both, as one op.
#pragma once

#include "cpu/algorithms.hpp"
#include "cpu/simd/depthwise.hpp"
#include "cpu/simd/fused_op.hpp"

namespace tenscope::detail::cpu {

/// The wide tensors between the stages only ever exist a few lines at a time, in one core's cache.
struct SeparableOp final : FusedOp {
  /// The first four are the depthwise stage's, except that x is the first stage's and the residual
  /// the last one's. A stage that is left out has no weight.
  enum Input : uint8_t { kExpandWeight = 4, kExpandBias, kProjectWeight, kProjectBias, kInputs };

  SeparableOp(Conv2dOp middle, const ConvShapes& sizes)
      : depthwise(std::move(middle)), shapes(sizes) {}

  /// Not dilated along the height.
  Conv2dOp depthwise;
  /// Of the depthwise stage.
  ConvShapes shapes;
  Activation after_expanding = Activation::none;
  Activation after_projecting = Activation::none;

  std::string_view kind() const override { return "separable_conv2d"; }
};

}  // namespace tenscope::detail::cpu
