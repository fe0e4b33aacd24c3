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

/// A 1x1 stage. `pixels` are those of a line.
struct Pointwise {
  size_t weight_input;
  int64_t pixels;
  int64_t columns;
  int64_t depth;
  Activation activation;

  void run(const SimdKernels& simd, const Launch& launch, GemmBlock block,
           int64_t lines = 1) const {
    block.rows = lines * pixels;
    block.columns = block.out_stride = columns;
    block.length = block.a_stride = depth;
    block.panels = launch.input(weight_input);
    block.panel_stride = depth * simd.panel_width;
    block.bias = launch.input(weight_input + 1);
    block.activation = activation;
    simd.gemm(block);
  }

  /// The panel that starts at `column`, into rows of its own width.
  void run_panel(const SimdKernels& simd, const Launch& launch, int64_t column, int64_t lines,
                 const float* x, float* out) const {
    if (lines <= 0) return;
    const float* panel = launch.input(weight_input) + column * depth;
    const float* bias = launch.input(weight_input + 1);
    simd.gemm({.rows = lines * pixels,
               .columns = std::min(simd.panel_width, columns - column),
               .length = depth,
               .a = x,
               .a_stride = depth,
               .panels = panel,
               .next_panel = panel + depth * simd.panel_width,
               .out = out,
               .out_stride = simd.panel_width,
               .out_is_cached = true,
               .bias = bias != nullptr ? bias + column : nullptr,
               .activation = activation});
  }
};

/// Packs the stage's weights, and fills in their sizes. Nothing if it is left out.
std::optional<Pointwise> take_stage(const Target& target, Operands& operands, Pointwise stage);

template <class Method>
Kernel build_separable(const SeparableOp& op, Operands& operands, const Target& target) {
  require_conv_layouts(operands);
  operands.require(ProductOp::kWeight, depthwise_order());
  const Method run(op, operands, target);
  return {run, channels_last(), run.scratch_bytes()};
}

void add_banded_separable(Algorithms& table);

}  // namespace tenscope::detail::cpu
