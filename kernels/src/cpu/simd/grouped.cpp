// Grouped convolution: for a block of pixels, one product for each group, all through one table.
#include "cpu/simd/pack.hpp"
#include "cpu/simd/patch_table.hpp"
#include "cpu/simd/tuned_ops.hpp"
#include "cpu/simd/tuning.hpp"

namespace tenscope::detail::cpu {
namespace {

class Grouped {
 public:
  Grouped(const Tuned& tuned, const Conv2dOp& op, const Patches& patches, const Shape& out)
      : simd_(tuned.simd),
        patches_(patches),
        activation_(op.activation),
        channels_(out[1]),
        taps_(patches.window.height * patches.window.width),
        rows_(out.elements() / channels_, kTileRows,
              divide_up(out.elements() / channels_, tuning::kShortBlockRows)),
        groups_(op.options.groups, 1,
                divide_up(tuned.threads * tuning::kTasksPerThread, rows_.parts())),
        // A group's channels are not contiguous across taps, so each tap is a segment.
        table_(patches, {patches.window.width, rows_.largest(), tuned.threads}, scratch_) {}

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const Launch& launch) const {
    table_.reset(launch);
    parallel_for(launch, rows_.parts() * groups_.parts(), [&](int64_t task, int worker) {
      const Range rows = rows_[task / groups_.parts()];
      const Range groups = groups_[task % groups_.parts()];
      const float* const* table = table_.for_rows(launch, rows, worker);
      for (int64_t group = groups.begin; group < groups.end; ++group) {
        multiply(launch, rows, group, table);
      }
    });
  }

 private:
  void multiply(const Launch& launch, Range rows, int64_t group, const float* const* table) const {
    const int64_t length = patches_.channels / patches_.options.groups;
    const int64_t columns = channels_ / patches_.options.groups;
    const int64_t weights = round_up(columns, simd_.panel_width) * taps_ * length;
    const int64_t corner = rows.begin * channels_ + group * columns;
    const float* panels = launch.input(ProductOp::kWeight) + group * weights;
    const float* bias = launch.input(ProductOp::kBias);
    const float* residual = launch.input(ProductOp::kResidual);
    simd_.gemm({.rows = rows.size(),
                .columns = columns,
                .segments = taps_,
                .length = length,
                .a_table = table,
                .a_offset = group * length,
                .panels = panels,
                .panel_stride = taps_ * length * simd_.panel_width,
                .next_panel = panels + weights,
                .out = static_cast<float*>(launch.output) + corner,
                .out_stride = channels_,
                .bias = bias != nullptr ? bias + group * columns : nullptr,
                .addend = residual != nullptr ? residual + corner : nullptr,
                .activation = activation_});
  }

  const SimdKernels& simd_;
  Patches patches_;
  Activation activation_;
  int64_t channels_;
  int64_t taps_;
  Split rows_;
  Split groups_;
  ScratchLayout scratch_;
  PatchTable table_;
};

}  // namespace

Kernel make_grouped(const Tuned& tuned, const Conv2dOp& op, Operands& operands) {
  require_conv_layouts(operands);
  const Shape& out = operands.output.shape;
  Tensor& weight = operands.inputs[ProductOp::kWeight];
  const Patches patches = patches_of(op, operands);
  const int64_t groups = op.options.groups;
  weight = weight.permute(channels_last()).reshape({groups, out[1] / groups, -1}, operands.where);
  operands.transform(ProductOp::kWeight, make_pack_op(tuned.simd.panel_width));
  const Grouped run(tuned, op, patches, out);
  return {.name = "grouped_gemm",
          .run = run,
          .order = channels_last(),
          .scratch_bytes = run.scratch_bytes(),
          .may_overwrite = ProductOp::kResidual};
}

}  // namespace tenscope::detail::cpu
