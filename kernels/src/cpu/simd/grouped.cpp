// Grouped convolution: for a block of pixels, one product for each group, all through one table.
#include "cpu/algorithms.hpp"
#include "cpu/product.hpp"
#include "cpu/simd/pack.hpp"
#include "cpu/simd/patch_table.hpp"

namespace tenscope::detail::cpu {
namespace {

class Grouped {
 public:
  Grouped(const Target& target, const Conv2dOp& op, const Patches& patches, const Shape& out)
      : simd_(target.simd),
        patches_(patches),
        activation_(op.activation),
        channels_(out[1]),
        taps_(patches.window.height * patches.window.width),
        rows_(out.elements() / channels_, simd_.tuning.mr,
              divide_up(out.elements() / channels_, simd_.tuning.short_mc)),
        groups_(op.options.groups, 1,
                divide_up(target.threads * simd_.tuning.tasks_per_thread, rows_.parts())),
        // A group's channels are not contiguous across taps, so each tap is a segment.
        table_(patches, {patches.window.width, rows_.largest(), target.threads}, scratch_) {}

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
    const int64_t weights = Packing(simd_).padded(columns) * taps_ * length;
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
                .out = launch.output() + corner,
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

// A group's columns are filled up to whole vectors.
Work estimate_grouped(const Conv2dOp& op, const Operands& operands, const Target& target) {
  const Shape& out = operands.output().shape;
  const int64_t columns = out[1] / op.options.groups;
  const auto filled = static_cast<double>(round_up(columns, target.simd.lanes));
  const auto macs = static_cast<double>(op.cost(operands.inputs, out).macs);
  return {2 * macs * filled / static_cast<double>(columns)};
}

Kernel build_grouped(const Conv2dOp& op, Operands& operands, const Target& target) {
  require_conv_layouts(operands);
  const Shape& out = operands.output().shape;
  Tensor& weight = operands.inputs[ProductOp::kWeight];
  const Patches patches = patches_of(op, operands);
  const int64_t groups = op.options.groups;
  weight = weight.permute(channels_last()).reshape({groups, out[1] / groups, -1}, operands.where);
  operands.transform(ProductOp::kWeight, make_pack_op(target.simd));
  const Grouped run(target, op, patches, out);
  return {.run = run,
          .order = channels_last(),
          .scratch_bytes = run.scratch_bytes(),
          .may_overwrite = ProductOp::kResidual};
}

}  // namespace

void add_grouped(Algorithms& table) {
  table.add<Conv2dOp>(
      {"grouped_gemm", build_grouped, Accepts::floats, has_groups, estimate_grouped});
}

}  // namespace tenscope::detail::cpu
