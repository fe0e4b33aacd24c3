// Winograd's F(4x4, 3x3) on 8-bit values, with the very sums of the direct convolution.
//
// Transformed pixels and weights are whole numbers that fit 16 bits. Their products are summed
// modulo 2^32, which gives 576 times each sum. The factor 64 in that costs 6 bits, so a sum must
// fit 26, and that limits the channels.
#include "cpu/int8/patch_rows.hpp"
#include "cpu/int8/results.hpp"

namespace tenscope::detail::cpu {
namespace {

constexpr int64_t kMostExactChannels = ((int64_t{1} << 25) - 1) / (int64_t{9} * 128 * 128);
constexpr int64_t kTileSide = 4;
constexpr int64_t kTilePixels = kTileSide * kTileSide;

// The tiles, as the patches of a convolution.
Patches winograd_tiles(const Patches& pixels) {
  Patches tiles = pixels;
  tiles.output = {divide_up(pixels.output.height, kTileSide),
                  divide_up(pixels.output.width, kTileSide)};
  tiles.window = kTileSide + 2;
  tiles.options.stride = kTileSide;
  return tiles;
}

class Int8Winograd {
 public:
  Int8Winograd(const Patches& pixels, const Shape& strides, int64_t images,
               const PackedWeights& weights, const Int8Results& results, const Target& target)
      : kernels_(target.int8),
        weights_(weights),
        results_(results),
        output_(pixels.output),
        grid_(winograd_tiles(pixels).output),
        channels_(pixels.channels),
        row_values_(round_up(channels_, 2 * kernels_.lanes)),
        tiles_(split_tiles(images * grid_.height * grid_.width, target)),
        rows_({winograd_tiles(pixels), strides, Conversion::copy, tiles_.largest(), target.threads},
              2 * kernels_.lanes, kernels_, scratch_),
        // An odd number of cache lines, so that a tile's positions fall into different sets.
        value_stride_(round_up(tiles_.largest() * row_values_, 64) + 32),
        product_stride_(tiles_.largest() * kInt8BlockColumns + 16),
        values_(scratch_.add<int16_t>(kWinogradPositions * value_stride_, target.threads)),
        products_(scratch_.add<int32_t>(kWinogradPositions * product_stride_, target.threads)),
        starts_(scratch_.add<const std::byte*>(tiles_.largest(), target.threads)),
        positions_(scratch_.add<int64_t>(tiles_.largest() * kTilePixels, target.threads)) {}

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const Launch& launch) const {
    parallel_for(launch, tiles_.parts(), [&](int64_t task, int worker) {
      const Range tiles = tiles_[task];
      transform_input(launch, tiles, worker);
      for (int64_t first = 0; first < weights_.columns; first += kInt8BlockColumns) {
        const Range columns{first, std::min(first + kInt8BlockColumns, weights_.columns)};
        multiply(launch, tiles.size(), columns, worker);
        transform_output(launch, tiles.size(), columns, worker);
      }
    });
  }

 private:
  static Split split_tiles(int64_t tiles, const Target& target) {
    const int64_t parts = divide_up(tiles, target.simd.tuning.int8_winograd_tiles);
    return {tiles, 1, round_up(parts, target.threads)};
  }

  void transform_input(const Launch& launch, Range tiles, int worker) const {
    const std::byte* const* corners = rows_.fill(launch, tiles, worker);
    int64_t* position = positions_.in(launch, worker);
    for (int64_t i = 0; i < tiles.size(); ++i) {
      int16_t* values = values_.in(launch, worker) + i * row_values_;
      kernels_.winograd_input({reinterpret_cast<const uint8_t*>(corners[i]), rows_.line_bytes(),
                               channels_, values, value_stride_});
      starts_.in(launch, worker)[i] = reinterpret_cast<const std::byte*>(values);
      const int64_t line = (tiles.begin + i) / grid_.width;
      const int64_t left = (tiles.begin + i) % grid_.width * kTileSide;
      const int64_t top = line % grid_.height * kTileSide;
      const int64_t first_line = line / grid_.height * output_.height;
      for (int64_t y = top; y < top + kTileSide; ++y) {
        for (int64_t x = left; x < left + kTileSide; ++x) {
          const bool inside = y < output_.height && x < output_.width;
          *position++ = inside ? (first_line + y) * output_.width + x : -1;
        }
      }
    }
  }

  void multiply(const Launch& launch, int64_t tiles, Range columns, int worker) const {
    constexpr std::array<int64_t, 1> kOneSegment = {0};
    const int64_t position_bytes = weights_.words * weights_.step_bytes();
    Int8Block block{.rows = tiles,
                    .a = starts_.in(launch, worker),
                    .segments = kOneSegment,
                    .words = weights_.words,
                    .panel_step = weights_.step_bytes(),
                    .sums_stride = kInt8BlockColumns};
    block.ahead_step =
        std::min<int64_t>(64, divide_up(block.panel_step, divide_up(tiles, kInt8TileRows)));
    block.panel =
        weights_.in(launch).panels + columns.begin / weights_.width * weights_.panel_bytes();
    for (int64_t column = 0; column < columns.size(); column += weights_.width) {
      block.columns = std::min(weights_.width, columns.size() - column);
      for (int64_t p = 0; p < kWinogradPositions; ++p, block.panel += position_bytes) {
        block.a_offset = p * value_stride_ * int64_t{sizeof(int16_t)};
        block.sums = products_.in(launch, worker) + p * product_stride_ + column;
        block.ahead = reinterpret_cast<uintptr_t>(block.panel) + position_bytes;
        kernels_.wide.multiply(block);
      }
    }
  }

  void transform_output(const Launch& launch, int64_t tiles, Range columns, int worker) const {
    constexpr int64_t kTilesAtOnce = 3;
    alignas(64) std::array<int32_t, kTilesAtOnce * kTilePixels * kInt8BlockColumns> sums;
    Int8Epilogue epilogue = results_.epilogue(launch, weights_.in(launch), 0, columns);
    epilogue.sums = sums.data();
    epilogue.sums_stride = round_up(columns.size(), kernels_.lanes);
    for (int64_t first = 0; first < tiles; first += kTilesAtOnce) {
      const int64_t count = std::min(kTilesAtOnce, tiles - first);
      for (int64_t i = 0; i < count; ++i) {
        kernels_.winograd_output({products_.in(launch, worker) + (first + i) * kInt8BlockColumns,
                                  product_stride_, epilogue.sums_stride, epilogue.column_sums,
                                  results_.shared_zero(launch),
                                  sums.data() + i * kTilePixels * epilogue.sums_stride});
      }
      epilogue.rows = count * kTilePixels;
      epilogue.positions = positions_.in(launch, worker) + first * kTilePixels;
      kernels_.finish(epilogue);
    }
  }

  const Int8Kernels& kernels_;
  PackedWeights weights_;
  Int8Results results_;
  Size2d output_;
  Size2d grid_;
  int64_t channels_;
  int64_t row_values_;
  Split tiles_;
  ScratchLayout scratch_;
  PatchRows rows_;
  int64_t value_stride_;
  int64_t product_stride_;
  ScratchLayout::Array<int16_t> values_;
  ScratchLayout::Array<int32_t> products_;
  ScratchLayout::Array<const std::byte*> starts_;
  ScratchLayout::Array<int64_t> positions_;
};

// In products of bytes, of which the roofline's int8 ceiling is made: where the CPU has a dot
// product of bytes, one of 16-bit values takes the place of two.
int64_t winograd_flops(const Operands& operands, int64_t products_per_position,
                       const Target& target) {
  const Shape& out = operands.output().shape;
  const int64_t tiles = out[0] * divide_up(out[2], kTileSide) * divide_up(out[3], kTileSide);
  return (target.int8.has_dot() ? 4 : 2) * tiles * kWinogradPositions * products_per_position;
}

Work estimate_int8_winograd(const Int8ProductOp& /*op*/, const Operands& operands,
                            const Target& target) {
  // Transforming a value takes as long as this many products.
  constexpr int64_t kTransformProducts = 10;
  const Shape& weight = operands.inputs[ProductOp::kWeight].shape();
  return {static_cast<double>(winograd_flops(
      operands, weight[0] * weight[1] + kTransformProducts * (weight[0] + weight[1]), target))};
}

bool suits_int8_winograd(const Int8ProductOp& op, const Operands& operands, const Target& target) {
  const Shape& weight = operands.inputs[ProductOp::kWeight].shape();
  return op.convolution && op.convolution->groups == 1 && op.convolution->stride == 1 &&
         op.convolution->dilation == 1 && weight[2] == 3 && weight[3] == 3 &&
         weight[1] <= kMostExactChannels &&
         &format_for(operands, target.int8) == &target.int8.narrow;
}

Kernel build_int8_winograd(const Int8ProductOp& op, Operands& operands, const Target& target) {
  const Patches patches = patches_of(Conv2dOp(*op.convolution), operands);
  operands.require(ProductOp::kX, channels_last(), DType::u8);
  Tensor& weight = operands.inputs[ProductOp::kWeight];
  weight = as_one_batch(weight.permute(channels_last()));
  const PackedWeights layout(weight.shape(), PackedWeights::Segment::winograd_position, 1,
                             target.int8.wide, target.int8);
  pack_weights(operands, layout);
  const Int8Results results(op, operands, target);
  const Tensor& x = operands.inputs[ProductOp::kX];
  const Int8Winograd run(patches, x.strides(), x.size(0), layout, results, target);
  Kernel kernel = results.kernel(run, run.scratch_bytes());
  kernel.executed_flops = winograd_flops(operands, layout.columns * patches.channels, target);
  return kernel;
}

}  // namespace

void add_int8_winograd(Algorithms& table) {
  table.add<Int8ProductOp>({"int8_winograd", build_int8_winograd, Accepts::numbers,
                            suits_int8_winograd, estimate_int8_winograd});
}

}  // namespace tenscope::detail::cpu
