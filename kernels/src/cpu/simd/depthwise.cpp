// Depthwise convolution, and grouped convolution with four channels a group, a line at a time.
#include <limits>

#include "cpu/simd/tuned_ops.hpp"

namespace tenscope::detail::cpu {
namespace {

class Depthwise {
 public:
  Depthwise(const Tuned& tuned, const DepthwiseKernel& kernel, const Conv2dOp& op,
            const Operands& operands)
      : rows_(tuned.simd.rows),
        kernel_(kernel),
        options_(op.options),
        activation_(op.activation),
        in_(operands.inputs[ProductOp::kX].shape()),
        out_(operands.output.shape),
        window_(operands.inputs[ProductOp::kWeight].size(2),
                operands.inputs[ProductOp::kWeight].size(3)),
        span_((kDepthwisePixels - 1) * kernel.stride + kernel.width),
        parts_(window_.width / kernel.width),
        lines_(out_[0] * out_[2], 1, divide_up(out_.elements(), kTaskElements / 2)),
        zeros_(scratch_.add<float>(in_[1])),
        table_(scratch_.add<const float*>(window_.height * parts_ * span_, tuned.threads)) {}

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const Launch& launch) const {
    std::fill_n(zeros_.in(launch), in_[1], 0.0F);
    parallel_for(launch, lines_.parts(), [&](int64_t task, int worker) {
      const Range lines = lines_[task];
      for (int64_t line = lines.begin; line < lines.end; ++line) run_line(launch, line, worker);
    });
  }

 private:
  void run_line(const Launch& launch, int64_t line, int worker) const {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    const bool clamps = activation_ == Activation::relu || activation_ == Activation::relu6;
    const int64_t channels = in_[1];
    const float** table = table_.in(launch, worker);
    const float* residual = launch.input(ProductOp::kResidual);
    DepthwiseTile tile{.pixels = table,
                       .lines = window_.height * parts_,
                       .weights = launch.input(ProductOp::kWeight),
                       .channels = channels,
                       .bias = launch.input(ProductOp::kBias),
                       .low = clamps ? 0 : -kInfinity,
                       .high = activation_ == Activation::relu6 ? 6 : kInfinity};
    for (int64_t x = 0; x < out_[3]; x += kDepthwisePixels) {
      const int64_t offset = (line * out_[3] + x) * channels;
      fill_table(launch, line, x, table);
      tile.residual = residual != nullptr ? residual + offset : nullptr;
      tile.out = static_cast<float*>(launch.output) + offset;
      tile.count = std::min(kDepthwisePixels, out_[3] - x);
      kernel_.run(tile);
      if (!clamps && activation_ != Activation::none) {
        rows_.activate(activation_, tile.out, row_at(tile.out, tile.count * channels));
      }
    }
  }

  void fill_table(const Launch& launch, int64_t line, int64_t first, const float** table) const {
    const float* zeros = zeros_.in(launch);
    const int64_t channels = in_[1];
    const int64_t width = in_[3];
    const float* image = launch.input(ProductOp::kX) + line / out_[2] * in_[2] * width * channels;
    const int64_t top = line % out_[2] * options_.stride.height - options_.padding.height;
    const int64_t left = first * options_.stride.width - options_.padding.width;
    const int64_t step = options_.stride.width / kernel_.stride;
    for (int64_t i = 0; i < window_.height; ++i) {
      const int64_t y = top + i * options_.dilation.height;
      const int64_t inside = y >= 0 && y < in_[2] ? width : 0;
      for (int64_t part = 0; part < parts_; ++part) {
        int64_t x = left + part * options_.dilation.width;
        for (int64_t j = 0; j < span_; ++j, x += step) {
          *table++ = x >= 0 && x < inside ? image + (y * width + x) * channels : zeros;
        }
      }
    }
  }

  const RowKernels& rows_;
  DepthwiseKernel kernel_;
  Conv2dOptions options_;
  Activation activation_;
  Shape in_;
  Shape out_;
  Size2d window_;
  int64_t span_;
  /// The kernel's lines in a line of the window.
  int64_t parts_;
  Split lines_;
  ScratchLayout scratch_;
  ScratchLayout::Array<float> zeros_;
  ScratchLayout::Array<const float*> table_;
};

}  // namespace

std::optional<Kernel> make_depthwise(const Tuned& tuned, const Conv2dOp& op, Operands& operands) {
  const Shape weight = operands.inputs[ProductOp::kWeight].shape();
  if (weight[0] != weight[1] * op.options.groups || weight[0] < tuned.simd.lanes) return {};
  const auto kernel = std::ranges::find_if(tuned.simd.depthwise, [&](const DepthwiseKernel& it) {
    const bool slides = it.width == weight[3] && it.stride == op.options.stride.width &&
                        op.options.dilation.width == 1;
    return it.group_channels == weight[1] && (slides || it.width == 1);
  });
  if (kernel == tuned.simd.depthwise.end()) return {};
  require_conv_layouts(operands);
  operands.require(ProductOp::kWeight, {2, 3, 1, 0});
  const Depthwise run(tuned, *kernel, op, operands);
  return Kernel{"depthwise", run, channels_last(), run.scratch_bytes()};
}

}  // namespace tenscope::detail::cpu
