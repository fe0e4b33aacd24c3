// 3x3 convolution by Winograd's method. The image is cut into tiles of side x side results. For a
// block of tiles that fits in cache: transform the inputs, do one matrix product over the channels
// for each of the (side + 2)^2 positions, and transform the sums back.
#include <array>

#include "cpu/algorithms.hpp"
#include "cpu/product.hpp"
#include "cpu/simd/pack.hpp"
#include "tenscope/detail/constant.hpp"

namespace tenscope::detail::cpu {
namespace {

class Winograd {
 public:
  Winograd(const Target& target, const Conv2dOp& op, const Operands& operands, int side)
      : simd_(target.simd),
        transforms_(side == 2 ? simd_.winograd2 : simd_.winograd4),
        in_(operands.inputs[ProductOp::kX].shape()),
        out_(operands.output().shape),
        padding_(op.options.padding),
        activation_(op.activation),
        side_(side),
        grid_(divide_up(out_[2], side), divide_up(out_[3], side)),
        shared_(target.threads > 1 &&
                divide_up(tiles(), block_tiles()) < 2 * int64_t{target.threads}),
        blocks_(tiles(), 1, block_count(target.threads)),
        columns_(out_[1], std::max(simd_.panel_width, kWinogradChannels),
                 column_parts(target.threads)),
        sum_columns_(shared_ ? out_[1] : columns_.largest()),
        wanted_tasks_(target.threads * simd_.tuning.tasks_per_thread),
        zeros_(scratch_.add<float>(in_[1])),
        inputs_(scratch_.add<float>(positions() * position_stride(in_[1]),
                                    shared_ ? blocks_.parts() : target.threads)),
        sums_(scratch_.add<float>(positions() * position_stride(sum_columns_),
                                  shared_ ? blocks_.parts() : target.threads)) {}

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  /// The products and both transforms, for whole tiles.
  int64_t flops() const {
    const int64_t span = side_ + 2;
    const int64_t input_line = side_ == 2 ? 4 : 18;
    const int64_t output_line = side_ == 2 ? 4 : 13;
    return tiles() * (2 * positions() * in_[1] * out_[1] + 2 * span * input_line * in_[1] +
                      (span + side_) * output_line * out_[1]);
  }

  void operator()(const Launch& launch) const {
    std::fill_n(zeros_.in(launch), in_[1], 0.0F);
    if (shared_) return run_in_phases(launch);
    parallel_for(launch, blocks_.parts(), [&](int64_t index, int worker) {
      const Range block = blocks_[index];
      float* inputs = inputs_.in(launch, worker);
      float* sums = sums_.in(launch, worker);
      transform_inputs(launch, block, {0, in_[1]}, inputs);
      for (int64_t part = 0; part < columns_.parts(); ++part) {
        const Range columns = columns_[part];
        multiply(launch, {block, columns, {0, positions()}}, inputs, sums);
        transform_outputs(launch, block, columns, sums);
      }
    });
  }

 private:
  struct Corner {
    int64_t image, y, x;
  };

  struct Share {
    Range tiles, columns, positions;
  };

  int64_t tiles() const { return out_[0] * grid_.height * grid_.width; }
  int64_t positions() const { return (side_ + 2) * (side_ + 2); }

  // Weights that stream from memory need many tiles to repay reading them.
  int64_t block_tiles() const {
    if (in_[1] * out_[1] * positions() > simd_.tuning.winograd_small_weight_elements) {
      return simd_.tuning.winograd_streaming_tiles;
    }
    return std::max<int64_t>(simd_.tuning.mr,
                             simd_.tuning.winograd_block_elements / (positions() * in_[1]));
  }

  int64_t block_count(int threads) const {
    const int64_t count = divide_up(tiles(), block_tiles());
    return shared_ ? count : round_up(count, threads);
  }

  int64_t column_parts(int threads) const {
    if (!shared_) return divide_up(out_[1], simd_.tuning.winograd_columns);
    return divide_up(threads * simd_.tuning.tasks_per_thread, blocks_.parts() * positions());
  }

  // The extra cache line keeps a tile's positions out of each other's cache sets.
  int64_t position_stride(int64_t channels) const { return blocks_.largest() * channels + 16; }

  Corner corner_of(int64_t tile) const {
    const int64_t line = tile / grid_.width;
    return {line / grid_.height, line % grid_.height * side_, tile % grid_.width * side_};
  }

  // With too few blocks to go round, all threads share each: the transforms by tiles and channels,
  // the products by positions and columns.
  void run_in_phases(const Launch& launch) const {
    for_each_tile(launch, in_[1], [&](int64_t block, int64_t index, Range tile, Range channels) {
      transform_inputs(launch, tile, channels,
                       inputs_.in(launch, block) + index * in_[1] + channels.begin);
    });
    const int64_t shares = positions() * columns_.parts();
    parallel_for(launch, blocks_.parts() * shares, [&](int64_t task, int /*worker*/) {
      const int64_t block = task / shares;
      const int64_t position = task % shares / columns_.parts();
      const Range columns = columns_[task % columns_.parts()];
      multiply(launch, {blocks_[block], columns, {position, position + 1}},
               inputs_.in(launch, block), sums_.in(launch, block) + columns.begin);
    });
    for_each_tile(launch, out_[1], [&](int64_t block, int64_t index, Range tile, Range columns) {
      transform_outputs(launch, tile, columns,
                        sums_.in(launch, block) + index * out_[1] + columns.begin);
    });
  }

  template <class Body>
  void for_each_tile(const Launch& launch, int64_t channels, Body body) const {
    const int64_t longest = blocks_.largest();
    const Split parts(channels, kWinogradChannels, divide_up(wanted_tasks_, tiles()));
    parallel_for(launch, blocks_.parts() * longest * parts.parts(), [&](int64_t task, int) {
      const int64_t block = task / parts.parts() / longest;
      const int64_t index = task / parts.parts() % longest;
      const int64_t tile = blocks_[block].begin + index;
      if (tile < blocks_[block].end)
        body(block, index, {tile, tile + 1}, parts[task % parts.parts()]);
    });
  }

  void transform_inputs(const Launch& launch, Range range, Range part, float* inputs) const {
    const int64_t channels = in_[1];
    const float* zeros = zeros_.in(launch);
    std::array<const float*, 36> pixels;
    for (int64_t tile = range.begin; tile < range.end; ++tile, inputs += channels) {
      const Corner corner = corner_of(tile);
      const float* image = launch.input(ProductOp::kX) + corner.image * in_[2] * in_[3] * channels;
      const int64_t top = corner.y - padding_.height;
      const int64_t left = corner.x - padding_.width;
      auto pixel = pixels.begin();
      for (int64_t y = top; y < top + side_ + 2; ++y) {
        for (int64_t x = left; x < left + side_ + 2; ++x) {
          const bool inside = y >= 0 && y < in_[2] && x >= 0 && x < in_[3];
          *pixel++ = inside ? image + (y * in_[3] + x) * channels + part.begin : zeros;
        }
      }
      transforms_.transform_input(pixels.data(), {inputs, position_stride(channels), part.size()});
    }
  }

  // The lines of the result that a block is about to write, and those of the input that the next
  // one reads. A single image is left to the caches.
  std::array<PrefetchRange, 2> prefetch_ranges(const Launch& launch, Range block,
                                               Range columns) const {
    if (shared_ || out_[0] == 1 || columns.end < out_[1]) return {};
    const auto lines = [&](const float* first, const Shape& shape, int64_t begin, int64_t end) {
      const auto offset = [&](int64_t tile) {
        const Corner corner = corner_of(std::min(round_up(tile, grid_.width), tiles()));
        return (corner.image * shape[2] + corner.y) * shape[3] * shape[1];
      };
      return PrefetchRange{first + offset(begin), offset(end) - offset(begin)};
    };
    const float* residual = launch.input(ProductOp::kResidual);
    const float* result = residual != nullptr ? residual : launch.output();
    return {lines(result, out_, block.begin, block.end),
            lines(launch.input(ProductOp::kX), in_, block.end, block.end + block.size())};
  }

  void multiply(const Launch& launch, const Share& share, const float* inputs, float* sums) const {
    const Range columns = share.columns;
    const int64_t depth = in_[1];
    const int64_t weight_stride = round_up(out_[1], simd_.panel_width) * depth;
    const float* weights = launch.input(ProductOp::kWeight) + columns.begin * depth;
    const auto prefetch = prefetch_ranges(launch, share.tiles, columns);
    GemmBlock gemm{.rows = share.tiles.size(),
                   .columns = columns.size(),
                   .length = depth,
                   .a_stride = depth,
                   .panel_stride = depth * simd_.panel_width,
                   .out_stride = sum_columns_};
    for (int64_t p = share.positions.begin; p < share.positions.end; ++p) {
      gemm.a = inputs + p * position_stride(depth);
      gemm.panels = weights + p * weight_stride;
      gemm.next_panel =
          p + 1 < share.positions.end
              ? gemm.panels + weight_stride
              : weights + share.positions.begin * weight_stride + columns.size() * depth;
      gemm.out = sums + p * position_stride(sum_columns_);
      for (size_t i = 0; i < prefetch.size(); ++i) {
        const int64_t part = divide_up(prefetch[i].elements, positions());
        gemm.prefetch[i] = {prefetch[i].first + p * part, part};
      }
      if (shared_) gemm.prefetch[0] = {gemm.a + position_stride(depth), gemm.rows * depth};
      simd_.gemm(gemm);
    }
  }

  void transform_outputs(const Launch& launch, Range range, Range columns, float* sums) const {
    for (int64_t tile = range.begin; tile < range.end; ++tile, sums += sum_columns_) {
      transforms_.transform_output({sums, position_stride(sum_columns_), columns.size()},
                                   output_of(launch, corner_of(tile), columns.begin));
    }
  }

  WinogradOutput output_of(const Launch& launch, const Corner& corner, int64_t column) const {
    const int64_t offset =
        ((corner.image * out_[2] + corner.y) * out_[3] + corner.x) * out_[1] + column;
    const float* residual = launch.input(ProductOp::kResidual);
    const float* bias = launch.input(ProductOp::kBias);
    return {launch.output() + offset,
            residual != nullptr ? residual + offset : nullptr,
            bias != nullptr ? bias + column : nullptr,
            activation_,
            out_[3] * out_[1],
            out_[1],
            {std::min(side_, out_[2] - corner.y), std::min(side_, out_[3] - corner.x)}};
  }

  const SimdKernels& simd_;
  const WinogradKernels& transforms_;
  Shape in_;
  Shape out_;
  Size2d padding_;
  Activation activation_;
  int64_t side_;
  Size2d grid_;
  /// Whether threads share blocks, instead of each taking whole ones.
  bool shared_;
  Split blocks_;
  Split columns_;
  int64_t sum_columns_;
  int64_t wanted_tasks_;
  ScratchLayout scratch_;
  ScratchLayout::Array<float> zeros_;
  ScratchLayout::Array<float> inputs_;
  ScratchLayout::Array<float> sums_;
};

// The transforms outweigh the saving on an image that is smaller than one large tile.
bool suits_winograd(const Conv2dOp& op, const Operands& operands, const Target& /*target*/) {
  const Tensor& weight = operands.inputs[ProductOp::kWeight];
  const Shape& out = operands.output().shape;
  return is_constant(weight) && weight.size(2) == 3 && weight.size(3) == 3 &&
         op.options.groups == 1 && op.options.stride == 1 && op.options.dilation == 1 &&
         weight.size(0) % kWinogradChannels == 0 && weight.size(1) % kWinogradChannels == 0 &&
         out[2] * out[3] >= 16;
}

// Larger tiles save more multiplications but enlarge the weights, which on a small image then take
// longer to read than to use.
template <int kSide>
Work estimate_winograd(const Conv2dOp& /*op*/, const Operands& operands, const Target& /*target*/) {
  const Shape& weight = operands.inputs[ProductOp::kWeight].shape();
  const Shape& out = operands.output().shape;
  return convolution_work(weight[0] * weight[1] * (kSide + 2) * (kSide + 2), out[0],
                          divide_up(out[2], kSide) * divide_up(out[3], kSide));
}

template <int kSide>
Kernel build_winograd(const Conv2dOp& op, Operands& operands, const Target& target) {
  const int64_t epilogue_flops =
      op.cost(operands.inputs, operands.output().shape).elementwise_flops;
  require_conv_layouts(operands);
  operands.transform(ProductOp::kWeight, make_winograd_pack_op(kSide, target.simd.panel_width));
  const Winograd run(target, op, operands, kSide);
  return {.run = run,
          .order = channels_last(),
          .scratch_bytes = run.scratch_bytes(),
          .executed_flops = run.flops() + epilogue_flops,
          .may_overwrite = ProductOp::kResidual};
}

}  // namespace

void add_winograd(Algorithms& table) {
  using enum Accepts;
  table.add<Conv2dOp>(
      {"winograd_f2", build_winograd<2>, floats, suits_winograd, estimate_winograd<2>});
  table.add<Conv2dOp>(
      {"winograd_f4", build_winograd<4>, floats, suits_winograd, estimate_winograd<4>});
}

}  // namespace tenscope::detail::cpu
