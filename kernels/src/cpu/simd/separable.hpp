// A depthwise convolution with the 1x1 convolution before it, or after it, or both, as one op. The
// one before may also be a stem.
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
  /// If the first stage is no 1x1 convolution, but a stem. Only bands take one.
  std::optional<Conv2dOptions> stem;
  Activation after_expanding = Activation::none;
  Activation after_projecting = Activation::none;

  std::string_view kind() const override { return "separable_conv2d"; }
};

/// The first or the last stage. `pixels` are those of a line.
struct Pointwise {
  size_t weight_input;
  int64_t pixels;
  int64_t columns;
  int64_t depth;
  Activation activation;
  bool interleaved = false;

  /// `block` with the stage's sizes, weights and activation.
  GemmBlock product(const SimdKernels& simd, const Launch& launch, GemmBlock block,
                    int64_t lines = 1) const {
    block.rows = lines * pixels;
    block.columns = block.out_stride = columns;
    block.length = block.a_stride = depth;
    block.interleaved = interleaved;
    block.panels = launch.input(weight_input);
    block.panel_stride = depth * simd.panel_width;
    block.bias = launch.input(weight_input + 1);
    block.activation = activation;
    return block;
  }
};

/// Packs the stage's weights, and fills in their sizes. Nothing if it is left out.
std::optional<Pointwise> take_stage(const Target& target, Operands& operands, Pointwise stage);

/// Of the images and the depthwise stage.
void require_layouts(const SeparableOp& op, Operands& operands);

/// Whether a depthwise convolution can run in bands, given a stage before and after it.
bool suits_bands(const Conv2dOp& depthwise, const ConvShapes& shapes, const Target& target);

void add_banded_separable(Algorithms& table);

}  // namespace tenscope::detail::cpu
