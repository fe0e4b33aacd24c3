#include "cpu/simd/depthwise.hpp"

namespace tenscope::detail::cpu {

const DepthwiseKernel* find_depthwise(const SimdKernels& simd, const Conv2dOp& op,
                                      const Shape& weight) {
  const Conv2dOptions& options = op.options;
  if (options.groups == 1 || weight[0] != weight[1] * options.groups || weight[0] < simd.lanes) {
    return nullptr;
  }
  const auto kernel = std::ranges::find_if(simd.depthwise, [&](const DepthwiseKernel& it) {
    const bool slides =
        it.width == weight[3] && it.stride == options.stride.width && options.dilation.width == 1;
    return it.group_channels == weight[1] && (slides || it.width == 1);
  });
  return kernel != simd.depthwise.end() ? &*kernel : nullptr;
}

DepthwiseLines::DepthwiseLines(const Target& target, const Conv2dOp& op, const ConvShapes& shapes,
                               ScratchLayout& scratch)
    : rows_(target.simd.rows),
      kernel_(*find_depthwise(target.simd, op, shapes.weight)),
      options_(op.options),
      activation_(op.activation),
      shapes_(shapes),
      span_((kDepthwisePixels - 1) * kernel_.stride + kernel_.width),
      parts_(shapes.weight[3] / kernel_.width),
      zeros_(scratch.add<float>(shapes.in[1])),
      inputs_(scratch.add<const float*>(shapes.weight[2], target.threads)),
      table_(scratch.add<const float*>(shapes.weight[2] * parts_ * span_, target.threads)) {}

void DepthwiseLines::reset(const Launch& launch) const {
  std::fill_n(zeros_.in(launch), shapes_.in[1], 0.0F);
}

void DepthwiseLines::run(const Launch& launch, const Line& line, int worker) const {
  const auto& [in, weight, out] = shapes_;
  const float** inputs = inputs_.in(launch, worker);
  const int64_t top = line.index % out[2] * options_.stride.height - options_.padding.height;
  for (int64_t i = 0; i < weight[2]; ++i) {
    const int64_t y = top + i * options_.dilation.height;
    inputs[i] = y >= 0 && y < in[2] ? line.input(line.index / out[2] * in[2] + y) : nullptr;
  }

  DepthwiseTile tile{.pixels = table_.in(launch, worker),
                     .lines = weight[2] * parts_,
                     .weights = launch.input(ProductOp::kWeight),
                     .channels = in[1],
                     .bias = launch.input(ProductOp::kBias),
                     .bounds = ClampBounds(activation_)};
  for (int64_t x = 0; x < out[3]; x += kDepthwisePixels) {
    fill_table(launch, x, worker);
    tile.residual = line.residual != nullptr ? line.residual + x * in[1] : nullptr;
    tile.out = line.out + x * in[1];
    tile.count = std::min(kDepthwisePixels, out[3] - x);
    kernel_.run(tile);
    if (!is_clamp(activation_)) {
      rows_.activate(activation_, tile.out, row_at(tile.out, tile.count * in[1]));
    }
  }
}

void DepthwiseLines::fill_table(const Launch& launch, int64_t first, int worker) const {
  const float** table = table_.in(launch, worker);
  const float* zeros = zeros_.in(launch);
  const int64_t channels = shapes_.in[1];
  const int64_t left = first * options_.stride.width - options_.padding.width;
  const int64_t step = options_.stride.width / kernel_.stride;
  for (const float* input : std::span(inputs_.in(launch, worker), shapes_.weight[2])) {
    const uint64_t inside = input != nullptr ? shapes_.in[3] : 0;
    for (int64_t part = 0; part < parts_; ++part) {
      int64_t x = left + part * options_.dilation.width;
      for (int64_t j = 0; j < span_; ++j, x += step) {
        *table++ = static_cast<uint64_t>(x) < inside ? input + x * channels : zeros;
      }
    }
  }
}

namespace {

bool has_depthwise_kernel(const Conv2dOp& op, const Operands& operands, const Target& target) {
  return find_depthwise(target.simd, op, operands.inputs[ProductOp::kWeight].shape()) != nullptr;
}

Kernel build_depthwise(const Conv2dOp& op, Operands& operands, const Target& target) {
  const ConvShapes shapes{operands.inputs[ProductOp::kX].shape(),
                          operands.inputs[ProductOp::kWeight].shape(), operands.output().shape};
  require_conv_layouts(operands);
  operands.require(ProductOp::kWeight, depthwise_order());
  ScratchLayout scratch;
  const DepthwiseLines depthwise(target, op, shapes, scratch);
  const Shape& out = shapes.out;
  const Split lines(out[0] * out[2], 1, divide_up(out.elements(), kTaskElements / 2));
  const auto run = [depthwise, lines, in_length = shapes.in[3] * out[1],
                    length = out[3] * out[1]](const Launch& launch) {
    const auto input = [&](int64_t line) { return launch.input(ProductOp::kX) + line * in_length; };
    const float* residual = launch.input(ProductOp::kResidual);
    depthwise.reset(launch);
    parallel_for(launch, lines.parts(), [&](int64_t task, int worker) {
      for (int64_t line = lines[task].begin; line < lines[task].end; ++line) {
        depthwise.run(launch,
                      {line, input, residual != nullptr ? residual + line * length : nullptr,
                       launch.output() + line * length},
                      worker);
      }
    });
  };
  return Kernel{run, channels_last(), scratch.bytes()};
}

}  // namespace

void add_depthwise(Algorithms& table) {
  table.add<Conv2dOp>({"depthwise", build_depthwise, Accepts::floats, has_depthwise_kernel});
}

}  // namespace tenscope::detail::cpu
