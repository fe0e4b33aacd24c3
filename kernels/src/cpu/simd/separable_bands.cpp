// An inverted residual block, a band of lines and then a panel of channels at a time. What a panel
// expands to is still in L1 when it is filtered, and the products get whole register tiles.
#include <utility>

#include "cpu/simd/balance.hpp"
#include "cpu/simd/separable.hpp"
#include "cpu/simd/stem_patches.hpp"

namespace tenscope::detail::cpu {
namespace {

// Both stages' weights are in the first one's input.
struct BalancedStages {
  BalancedLayout expand;
  BalancedLayout project;
  BalancedRows narrow_rows;
  BalancedRows wide_rows;

  int64_t size() const { return expand.size() + project.size(); }
};

std::optional<StemPatches> stem_of(const SeparableOp& op, const Operands& operands,
                                   const Target& target, ScratchLayout& scratch) {
  if (!op.stem) return std::nullopt;
  const Tensor& x = operands.inputs[ProductOp::kX];
  const Shape& weight = operands.inputs[SeparableOp::kExpandWeight].shape();
  return StemPatches(target, *op.stem, {x.shape(), weight, op.shapes.in}, x.strides(), false,
                     scratch);
}

class BandedSeparable {
 public:
  static bool applies(const SeparableOp& op, const Operands& operands, const Target& target) {
    return operands.inputs[SeparableOp::kExpandWeight].defined() &&
           operands.inputs[SeparableOp::kProjectWeight].defined() &&
           suits_bands(op.depthwise, op.shapes, target);
  }

  BandedSeparable(const SeparableOp& op, Operands& operands, const Target& target)
      : simd_(target.simd),
        threads_(target.threads),
        at_(op.shapes),
        stride_(op.depthwise.options.stride.height),
        bounds_(op.depthwise.activation),
        stem_(stem_of(op, operands, target, scratch_)),
        expand_(*take_stage(target, operands,
                            {SeparableOp::kExpandWeight, at_.in[3], 0, 0, op.after_expanding})),
        project_(*take_stage(target, operands,
                             {SeparableOp::kProjectWeight, at_.out[3], 0, 0, op.after_projecting})),
        bands_(at_.out[2], 1,
               round_up(divide_up(at_.out[2], divide_up(simd_.tuning.band_pixels, at_.out[3])),
                        at_.out[0] % threads_ == 0 ? 1 : threads_)),
        slots_((bands_.largest() - 1) * stride_ + 3),
        line_size_(at_.in[3] * simd_.panel_width),
        zeros_(scratch_.add<float>(line_size_)),
        lines_(scratch_.add<const float*>(slots_, threads_)),
        next_band_(scratch_.add<int64_t>(1, threads_)),
        expanded_(scratch_.add<float>(slots_ * at_.in[3] * round_up(at_.in[1], simd_.panel_width),
                                      threads_)),
        filtered_(scratch_.add<float>(bands_.largest() * at_.out[3] * at_.out[1], threads_)) {}

  /// Lets both products use the fast inner product.
  const BalancedStages& balance(Operands& operands, const Target& target) {
    const BalancedStages& stages = balanced_.emplace(
        BalancedStages{{simd_, expand_.columns, {expand_.depth}},
                       {simd_, project_.columns, {project_.depth}},
                       {target, slots_ * expand_.pixels, expand_.depth, scratch_},
                       {target, bands_.largest() * project_.pixels, project_.depth, scratch_}});
    Tensor& first = operands.inputs[SeparableOp::kExpandWeight];
    first = apply(make_balance_op({stages.expand, stages.project}),
                  {first, std::exchange(operands.inputs[SeparableOp::kProjectWeight], {})},
                  operands.where);
    return stages;
  }

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const Launch& launch) const {
    std::fill_n(zeros_.in(launch), line_size_, 0.0F);
    for (int worker = 0; worker < threads_; ++worker) *next_band_.in(launch, worker) = -1;
    parallel_for(launch, at_.out[0] * bands_.parts(),
                 [&](int64_t band, int worker) { run_band(launch, band, worker); });
  }

 private:
  bool is_balanced(const Launch& launch) const {
    return balanced_ && are_balanced(launch.inputs[SeparableOp::kExpandWeight], balanced_->size());
  }

  void run_band(const Launch& launch, int64_t band, int worker) const {
    const int64_t image = band / bands_.parts();
    const Range lines = bands_[band % bands_.parts()];
    // A worker that computed the band before still holds the lines that the two share.
    const bool continues =
        std::exchange(*next_band_.in(launch, worker), band + 1) == band && lines.begin > 0;
    const Range fresh{continues ? (lines.begin - 1) * stride_ + 2
                                : std::max<int64_t>(lines.begin * stride_ - 1, 0),
                      std::min((lines.end - 1) * stride_ + 2, at_.in[2])};
    PrefetchRange next_input;
    if (stem_) {
      convolve_stem(launch, image, fresh, worker);
      for (int64_t channel = 0; channel < at_.in[1]; channel += simd_.panel_width) {
        filter(launch, channel, lines, worker);
      }
    } else {
      const int64_t in_length = expand_.pixels * expand_.depth;
      const float* x = launch.input(ProductOp::kX) + (image * at_.in[2] + fresh.begin) * in_length;
      expand_and_filter(launch, x, fresh, lines, worker);
      next_input = {x + fresh.size() * in_length, lines.size() * stride_ * in_length};
    }

    const int64_t corner = (image * at_.out[2] + lines.begin) * project_.pixels * project_.columns;
    const float* residual = launch.input(ProductOp::kResidual);
    const int64_t out_size = lines.size() * project_.pixels * project_.columns;
    project(launch,
            project_.product(
                simd_, launch,
                {.a = filtered_.in(launch, worker),
                 .next_panel = static_cast<const float*>(launch.next_weights),
                 .out = launch.output() + corner,
                 .addend = residual != nullptr ? residual + corner : nullptr,
                 .prefetch = {{next_input, {launch.output() + corner + out_size, out_size}}}},
                lines.size()),
            worker);
  }

  // The product that gives the first panel's ring these slots, for lines that start at `x`.
  GemmBlock expansion(const Launch& launch, const float* x, Range slots, int worker) const {
    GemmBlock block =
        expand_.product(simd_, launch,
                        {.a = x,
                         .out = expanded_.in(launch, worker) + slots.begin * line_size_,
                         .out_is_cached = true},
                        slots.size());
    block.out_stride = simd_.panel_width;
    if (block.rows == 0 || !is_balanced(launch)) return block;
    block.panel_stride = balanced_->expand.panel_stride();
    return balanced_->narrow_rows.balance(launch, block,
                                          block.panels + balanced_->expand.factors_offset(), worker,
                                          slots.begin * expand_.pixels);
  }

  // `x` is the first of the `fresh` lines of the input, which give `lines` of the result.
  void expand_and_filter(const Launch& launch, const float* x, Range fresh, Range lines,
                         int worker) const {
    const int64_t width = simd_.panel_width;
    const int64_t channels = at_.in[1];
    const int64_t first_slot = fresh.begin % slots_;
    const int64_t before_wrap = std::min(fresh.size(), slots_ - first_slot);
    std::array<GemmBlock, 2> products = {
        expansion(launch, x, {first_slot, first_slot + before_wrap}, worker),
        expansion(launch, x + before_wrap * expand_.pixels * expand_.depth,
                  {0, fresh.size() - before_wrap}, worker)};
    const int64_t panels = is_balanced(launch) ? width / balanced_->expand.width() : 1;
    for (int64_t channel = 0; channel < channels; channel += width) {
      for (GemmBlock& product : products) {
        if (product.rows == 0) continue;
        product.columns = std::min(width, channels - channel);
        product.next_panel = product.panels + panels * product.panel_stride;
        simd_.gemm(product);
        product.panels = product.next_panel;
        product.out += slots_ * line_size_;
        if (product.bias != nullptr) product.bias += width;
      }
      filter(launch, channel, lines, worker);
    }
  }

  void convolve_stem(const Launch& launch, int64_t image, Range fresh, int worker) const {
    const int64_t width = simd_.panel_width;
    const float* bias = launch.input(SeparableOp::kExpandBias);
    for (int64_t y = fresh.begin; y < fresh.end; ++y) {
      GemmBlock product = stem_->product(stem_->copy(launch, image * at_.in[2] + y, worker),
                                         launch.input(SeparableOp::kExpandWeight));
      product.prefetch[0] = stem_->lines_after(launch, image * at_.in[2] + y);
      product.out_stride = width;
      product.out_is_cached = true;
      product.activation = expand_.activation;
      for (int64_t channel = 0; channel < at_.in[1]; channel += width) {
        product.columns = std::min(width, at_.in[1] - channel);
        product.out = ring_of(launch, channel, worker) + y % slots_ * line_size_;
        product.bias = bias != nullptr ? bias + channel : nullptr;
        simd_.gemm(product);
        product.panels += product.panel_stride;
        product.prefetch = {};
      }
    }
  }

  float* ring_of(const Launch& launch, int64_t channel, int worker) const {
    return expanded_.in(launch, worker) + channel * slots_ * at_.in[3];
  }

  // The panel that starts at `channel`.
  void filter(const Launch& launch, int64_t channel, Range lines, int worker) const {
    const float* ring = ring_of(launch, channel, worker);
    const float** table = lines_.in(launch, worker);
    const int64_t top = lines.begin * stride_ - 1;
    int64_t slot = (top + slots_) % slots_;
    for (int64_t y = top; y <= (lines.end - 1) * stride_ + 1; ++y) {
      table[y - top] = y < 0 || y >= at_.in[2] ? zeros_.in(launch) : ring + slot * line_size_;
      if (++slot == slots_) slot = 0;
    }
    const int64_t channels = at_.in[1];
    const float* bias = launch.input(ProductOp::kBias);
    simd_.depthwise_panel[stride_ - 1](
        {.lines = table,
         .out_lines = lines.size(),
         .in_width = at_.in[3],
         .out_width = at_.out[3],
         .panel_channels = std::min(simd_.panel_width, channels - channel),
         .channels = channels,
         .weights = launch.input(ProductOp::kWeight) + channel,
         .bias = bias != nullptr ? bias + channel : nullptr,
         .out = filtered_.in(launch, worker) + channel,
         .bounds = bounds_});
  }

  void project(const Launch& launch, GemmBlock block, int worker) const {
    if (balanced_) {
      block.panels = launch.input(SeparableOp::kExpandWeight) + balanced_->expand.size();
    }
    if (!is_balanced(launch)) return simd_.gemm(block);
    block.panel_stride = balanced_->project.panel_stride();
    const float* factors = block.panels + balanced_->project.factors_offset();
    simd_.gemm(balanced_->wide_rows.balance(launch, block, factors, worker));
  }

  const SimdKernels& simd_;
  int threads_;
  ConvShapes at_;
  int64_t stride_;
  ClampBounds bounds_;
  ScratchLayout scratch_;
  std::optional<StemPatches> stem_;
  Pointwise expand_;
  Pointwise project_;
  Split bands_;
  /// The lines in each panel's ring.
  int64_t slots_;
  int64_t line_size_;
  ScratchLayout::Array<float> zeros_;
  ScratchLayout::Array<const float*> lines_;
  ScratchLayout::Array<int64_t> next_band_;
  ScratchLayout::Array<float> expanded_;
  ScratchLayout::Array<float> filtered_;
  std::optional<BalancedStages> balanced_;
};

Kernel build_bands(const SeparableOp& op, Operands& operands, const Target& target) {
  require_layouts(op, operands);
  const BandedSeparable run(op, operands, target);
  return {run, channels_last(), run.scratch_bytes()};
}

bool suits_fast_bands(const SeparableOp& op, const Operands& operands, const Target& target) {
  return !op.stem && BandedSeparable::applies(op, operands, target) &&
         suits_balancing(operands.inputs[SeparableOp::kExpandWeight], target) &&
         suits_balancing(operands.inputs[SeparableOp::kProjectWeight], target);
}

Work estimate_fast_bands(const SeparableOp& op, const Operands& operands, const Target& target) {
  Work work{2 * static_cast<double>(op.total.macs)};
  for (const auto& [input, image] : {std::pair(SeparableOp::kExpandWeight, op.shapes.in),
                                     std::pair(SeparableOp::kProjectWeight, op.shapes.out)}) {
    const Shape& weight = operands.inputs[input].shape();
    const int64_t pixels = image.elements() / image[1];
    const auto flops = static_cast<double>(2 * weight.elements() * pixels);
    const Work stage = balanced_work({flops}, weight, target.simd);
    work.flops += stage.flops - flops;
    work.overhead_flops += stage.overhead_flops;
  }
  return work;
}

Kernel build_fast_bands(const SeparableOp& op, Operands& operands, const Target& target) {
  require_layouts(op, operands);
  BandedSeparable run(op, operands, target);
  const BalancedStages& stages = run.balance(operands, target);
  const auto& [in, weight, out] = op.shapes;
  const int64_t saved_macs = in.elements() / in[1] * stages.expand.saved_macs() +
                             out.elements() / out[1] * stages.project.saved_macs();
  const auto is_plain = [size = stages.size()](const void* weights) {
    return !are_balanced(weights, size);
  };
  return {.run = run,
          .order = channels_last(),
          .scratch_bytes = run.scratch_bytes(),
          .executed_flops = 2 * (op.total.macs - saved_macs) + op.total.elementwise_flops,
          .fallback = {{SeparableOp::kExpandWeight, is_plain, "band_by_band"}}};
}

}  // namespace

bool suits_bands(const Conv2dOp& depthwise, const ConvShapes& shapes, const Target& target) {
  const auto& [in, weight, out] = shapes;
  const Conv2dOptions& options = depthwise.options;
  return weight == Shape{in[1], 1, 3, 3} && in[1] % target.simd.lanes == 0 &&
         (options.stride == 1 || options.stride == 2) && options.padding == 1 &&
         options.dilation == 1 && out[3] >= kDepthwisePixels && is_clamp(depthwise.activation);
}

void add_banded_separable(Algorithms& table) {
  using enum Accepts;
  table.add<SeparableOp>({"band_by_band", build_bands, floats, BandedSeparable::applies});
  table.add<SeparableOp>({"fast_inner_product_bands", build_fast_bands, floats, suits_fast_bands,
                          estimate_fast_bands});
}

}  // namespace tenscope::detail::cpu
