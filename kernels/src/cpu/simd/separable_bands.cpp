// An inverted residual block, a band of lines and then a panel of channels at a time. What a panel
// expands to is still in L1 when it is filtered, and the products get whole register tiles.
#include <utility>

#include "cpu/simd/separable.hpp"

namespace tenscope::detail::cpu {
namespace {

class BandedSeparable {
 public:
  static bool applies(const SeparableOp& op, const Operands& operands, const Target& target) {
    const auto& [in, weight, out] = op.shapes;
    const Conv2dOptions& options = op.depthwise.options;
    return operands.inputs[SeparableOp::kExpandWeight].defined() &&
           operands.inputs[SeparableOp::kProjectWeight].defined() &&
           weight == Shape{in[1], 1, 3, 3} && in[1] % target.simd.lanes == 0 &&
           (options.stride == 1 || options.stride == 2) && options.padding == 1 &&
           options.dilation == 1 && out[3] >= kDepthwisePixels && is_clamp(op.depthwise.activation);
  }

  BandedSeparable(const SeparableOp& op, Operands& operands, const Target& target)
      : simd_(target.simd),
        threads_(target.threads),
        at_(op.shapes),
        stride_(op.depthwise.options.stride.height),
        bounds_(op.depthwise.activation),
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
        next_band_(scratch_.add<int64_t>(1, threads_)),
        expanded_(scratch_.add<float>(slots_ * at_.in[3] * round_up(at_.in[1], simd_.panel_width),
                                      threads_)),
        filtered_(scratch_.add<float>(bands_.largest() * at_.out[3] * at_.out[1], threads_)) {}

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const Launch& launch) const {
    std::fill_n(zeros_.in(launch), line_size_, 0.0F);
    for (int worker = 0; worker < threads_; ++worker) *next_band_.in(launch, worker) = -1;
    parallel_for(launch, at_.out[0] * bands_.parts(),
                 [&](int64_t band, int worker) { run_band(launch, band, worker); });
  }

 private:
  void run_band(const Launch& launch, int64_t band, int worker) const {
    const int64_t image = band / bands_.parts();
    const Range lines = bands_[band % bands_.parts()];
    // A worker that computed the band before still holds the lines that the two share.
    const bool continues =
        std::exchange(*next_band_.in(launch, worker), band + 1) == band && lines.begin > 0;
    const Range fresh{continues ? (lines.begin - 1) * stride_ + 2
                                : std::max<int64_t>(lines.begin * stride_ - 1, 0),
                      std::min((lines.end - 1) * stride_ + 2, at_.in[2])};
    const int64_t width = simd_.panel_width;
    const int64_t channels = at_.in[1];
    const int64_t first_slot = fresh.begin % slots_;
    const int64_t before_wrap = std::min(fresh.size(), slots_ - first_slot);
    const float* x = launch.input(ProductOp::kX) +
                     (image * at_.in[2] + fresh.begin) * expand_.pixels * expand_.depth;
    const float* bias = launch.input(ProductOp::kBias);
    float* filtered = filtered_.in(launch, worker);
    for (int64_t channel = 0; channel < channels; channel += width) {
      float* ring = expanded_.in(launch, worker) + channel * slots_ * at_.in[3];
      expand_.run_panel(simd_, launch, channel, before_wrap, x, ring + first_slot * line_size_);
      expand_.run_panel(simd_, launch, channel, fresh.size() - before_wrap,
                        x + before_wrap * expand_.pixels * expand_.depth, ring);
      const auto input = [&](int64_t y) -> const float* {
        if (y < 0 || y >= at_.in[2]) return zeros_.in(launch);
        const int64_t slot = y - fresh.begin + first_slot;
        return ring + (slot + (slot < 0 ? slots_ : slot >= slots_ ? -slots_ : 0)) * line_size_;
      };
      for (int64_t line = lines.begin; line < lines.end; ++line) {
        const int64_t y = line * stride_;
        simd_.depthwise_panel[stride_ - 1](
            {{input(y - 1), input(y), input(y + 1)},
             zeros_.in(launch),
             at_.in[3],
             at_.out[3],
             std::min(width, channels - channel),
             channels,
             launch.input(ProductOp::kWeight) + channel,
             bias != nullptr ? bias + channel : nullptr,
             filtered + (line - lines.begin) * at_.out[3] * channels + channel,
             bounds_});
      }
    }
    const int64_t corner = (image * at_.out[2] + lines.begin) * project_.pixels * project_.columns;
    const float* residual = launch.input(ProductOp::kResidual);
    const int64_t in_length = expand_.pixels * expand_.depth;
    const int64_t out_size = lines.size() * project_.pixels * project_.columns;
    project_.run(simd_, launch,
                 {.a = filtered,
                  .out = launch.output() + corner,
                  .addend = residual != nullptr ? residual + corner : nullptr,
                  .prefetch = {{{x + fresh.size() * in_length, lines.size() * stride_ * in_length},
                                {launch.output() + corner + out_size, out_size}}}},
                 lines.size());
  }

  const SimdKernels& simd_;
  int threads_;
  ConvShapes at_;
  int64_t stride_;
  ClampBounds bounds_;
  Pointwise expand_;
  Pointwise project_;
  Split bands_;
  /// The lines in each panel's ring.
  int64_t slots_;
  int64_t line_size_;
  ScratchLayout scratch_;
  ScratchLayout::Array<float> zeros_;
  ScratchLayout::Array<int64_t> next_band_;
  ScratchLayout::Array<float> expanded_;
  ScratchLayout::Array<float> filtered_;
};

}  // namespace

void add_banded_separable(Algorithms& table) {
  table.add<SeparableOp>({"band_by_band", build_separable<BandedSeparable>, Accepts::floats,
                          BandedSeparable::applies});
}

}  // namespace tenscope::detail::cpu
