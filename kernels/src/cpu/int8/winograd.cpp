// Winograd's F(4x4, 3x3) on 8-bit values, with the very sums of the direct convolution.
//
// Transformed pixels and weights are whole numbers that fit 16 bits. Their products are summed
// modulo 2^32, which gives 576 times each sum. The factor 64 in that costs 6 bits, so a sum must
// fit 26, and that limits the channels that are summed at once.
//
// Transformed weights take eight times the memory. A layer with more channels than that limit keeps
// its weights as bytes, and transforms them in cache, a block of channels at a time.
#include <numeric>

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
        words_(weights.words, 1,
               stored() ? 1 : divide_up(channels_, target.simd.tuning.int8_winograd_channels)),
        tiles_(split_tiles(images * grid_.height * grid_.width, target)),
        columns_(weights.columns, kInt8BlockColumns,
                 target.threads / std::gcd(tiles_.parts(), target.threads)),
        rows_({winograd_tiles(pixels), strides, Conversion::copy, tiles_.largest(), target.threads},
              2 * kernels_.lanes, kernels_, scratch_),
        // An odd number of cache lines, so that a tile's positions fall into different sets.
        value_stride_(round_up(tiles_.largest() * row_values_, 64) + 32),
        product_stride_(tiles_.largest() * kInt8BlockColumns + 16),
        values_(scratch_.add<int16_t>(kWinogradPositions * value_stride_, target.threads)),
        products_(scratch_.add<int32_t>(kWinogradPositions * product_stride_, target.threads)),
        sums_(scratch_.add<int32_t>(
            (stored() ? kTilesAtOnce : tiles_.largest()) * kTilePixels * kInt8BlockColumns,
            target.threads)),
        line_(scratch_.add<int16_t>(
            stored() ? 0 : kWinogradSpan * words_.largest() * weights.step_bytes(),
            target.threads)),
        starts_(scratch_.add<const std::byte*>(tiles_.largest(), target.threads)),
        positions_(scratch_.add<int64_t>(tiles_.largest() * kTilePixels, target.threads)) {}

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const Launch& launch) const {
    parallel_for(launch, tiles_.parts() * columns_.parts(), [&](int64_t task, int worker) {
      const Range tiles = tiles_[task / columns_.parts()];
      const Range share = columns_[task % columns_.parts()];
      transform_input(launch, tiles, worker);
      for (int64_t first = share.begin; first < share.end; first += kInt8BlockColumns) {
        const Range columns{first, std::min(first + kInt8BlockColumns, share.end)};
        uintptr_t ahead =
            address_of(panel_of(launch, 0)) + (columns.end < weights_.columns ? columns.end : 0) /
                                                  weights_.width * weights_.panel_bytes();
        for (int64_t part = 0; part < words_.parts(); ++part) {
          const Block block{tiles.size(), columns, words_[part], worker};
          stored() ? multiply_stored(launch, block) : transform_and_multiply(launch, block, ahead);
          transform_output(launch, block);
        }
      }
    });
  }

 private:
  static constexpr int64_t kTilesAtOnce = 3;
  static constexpr std::array<int64_t, 1> kOneSegment = {0};

  struct Block {
    int64_t tiles;
    Range columns;
    /// Pairs of channels.
    Range words;
    int worker;
  };

  static uintptr_t address_of(const std::byte* pointer) {
    return reinterpret_cast<uintptr_t>(pointer);
  }

  /// Whether the weights were transformed when they were packed.
  bool stored() const { return weights_.segment == PackedWeights::Segment::winograd_position; }

  // Each block of tiles transforms the weights anew, so there threads share out the columns first.
  Split split_tiles(int64_t tiles, const Target& target) const {
    const int64_t parts = divide_up(tiles, target.simd.tuning.int8_winograd_tiles);
    const int64_t column_blocks = stored() ? 1 : divide_up(weights_.columns, kInt8BlockColumns);
    return {tiles, 1, round_up(parts, divide_up(target.threads, column_blocks))};
  }

  const std::byte* panel_of(const Launch& launch, int64_t column) const {
    return weights_.in(launch).panels + column / weights_.width * weights_.panel_bytes();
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

  // All but what depends on the position and the panel.
  Int8Block product_of(const Launch& launch, const Block& block) const {
    Int8Block product{.rows = block.tiles,
                      .a = starts_.in(launch, block.worker),
                      .segments = kOneSegment,
                      .words = block.words.size(),
                      .panel_step = weights_.width * kWordBytes,
                      .sums_stride = kInt8BlockColumns};
    // As many bytes as the packed weights have for each word of a position.
    const int64_t bytes = weights_.step_bytes() * weights_.segments / kWinogradPositions;
    product.ahead_step =
        std::min<int64_t>(64, divide_up(bytes, divide_up(block.tiles, kInt8TileRows)));
    return product;
  }

  void multiply(const Launch& launch, const Block& block, int64_t position, int64_t column,
                Int8Block& product) const {
    product.columns = std::min(weights_.width, block.columns.end - column);
    product.a_offset =
        position * value_stride_ * int64_t{sizeof(int16_t)} + block.words.begin * kWordBytes;
    product.sums = products_.in(launch, block.worker) + position * product_stride_ +
                   (column - block.columns.begin);
    kernels_.wide.multiply(product);
  }

  void multiply_stored(const Launch& launch, const Block& block) const {
    const int64_t position_bytes = weights_.words * weights_.step_bytes();
    Int8Block product = product_of(launch, block);
    product.panel = panel_of(launch, block.columns.begin);
    for (int64_t column = block.columns.begin; column < block.columns.end;
         column += weights_.width) {
      for (int64_t p = 0; p < kWinogradPositions; ++p, product.panel += position_bytes) {
        product.ahead = address_of(product.panel) + position_bytes;
        multiply(launch, block, p, column, product);
      }
    }
  }

  // A line of positions of one panel at a time, which stays in L1. The tiles meanwhile prefetch the
  // next columns' weights, from `ahead` on.
  void transform_and_multiply(const Launch& launch, const Block& block, uintptr_t& ahead) const {
    const int64_t step = weights_.step_bytes();
    const int64_t count = block.words.size() * step;
    int16_t* values = line_.in(launch, block.worker);
    Int8Block product = product_of(launch, block);
    product.ahead = ahead;
    for (int64_t y = 0; y < kWinogradSpan; ++y) {
      for (int64_t column = block.columns.begin; column < block.columns.end;
           column += weights_.width) {
        kernels_.winograd_weights({panel_of(launch, column) + block.words.begin * step,
                                   weights_.words * step, count, y, values});
        for (int64_t x = 0; x < kWinogradSpan; ++x) {
          product.panel = reinterpret_cast<const std::byte*>(values + x * count);
          multiply(launch, block, y * kWinogradSpan + x, column, product);
        }
      }
    }
    ahead = product.ahead;
  }

  void transform_output(const Launch& launch, const Block& block) const {
    Int8Epilogue epilogue = results_.epilogue(launch, weights_.in(launch), 0, block.columns);
    epilogue.sums_stride = round_up(block.columns.size(), kernels_.lanes);
    const int64_t tile_sums = kTilePixels * epilogue.sums_stride;
    for (int64_t first = 0; first < block.tiles; first += kTilesAtOnce) {
      const int64_t count = std::min(kTilesAtOnce, block.tiles - first);
      epilogue.sums = sums_.in(launch, block.worker) + (stored() ? 0 : first * tile_sums);
      for (int64_t i = 0; i < count; ++i) {
        kernels_.winograd_output(
            {products_.in(launch, block.worker) + (first + i) * kInt8BlockColumns, product_stride_,
             epilogue.sums_stride, epilogue.column_sums, results_.shared_zero(launch),
             epilogue.sums + i * tile_sums, block.words.begin > 0});
      }
      if (block.words.end < weights_.words) continue;
      epilogue.rows = count * kTilePixels;
      epilogue.positions = positions_.in(launch, block.worker) + first * kTilePixels;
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
  Split words_;
  Split tiles_;
  Split columns_;
  ScratchLayout scratch_;
  PatchRows rows_;
  int64_t value_stride_;
  int64_t product_stride_;
  ScratchLayout::Array<int16_t> values_;
  ScratchLayout::Array<int32_t> products_;
  ScratchLayout::Array<int32_t> sums_;
  ScratchLayout::Array<int16_t> line_;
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
  // Transforming a value, and a weight's nine taps, takes as long as this many products.
  constexpr int64_t kTransformProducts = 10;
  constexpr int64_t kWeightProducts = 80;
  const Shape& weight = operands.inputs[ProductOp::kWeight].shape();
  const int64_t filters = weight[0] * weight[1];
  return {static_cast<double>(
      winograd_flops(operands, filters + kTransformProducts * (weight[0] + weight[1]), target) +
      (weight[1] > kMostExactChannels ? 2 * kWeightProducts * filters : 0))};
}

// With a dot product of bytes, transforming the weights in each run would take most of the gain.
bool suits_int8_winograd(const Int8ProductOp& op, const Operands& operands, const Target& target) {
  const Shape& weight = operands.inputs[ProductOp::kWeight].shape();
  return op.convolution && is_plain_3x3(*op.convolution, weight) &&
         (weight[1] <= kMostExactChannels || !target.int8.has_dot()) &&
         format_for(op, operands, target.int8).weight_bytes == 1;
}

Kernel build_int8_winograd(const Int8ProductOp& op, Operands& operands, const Target& target) {
  const Patches patches = patches_of(Conv2dOp(*op.convolution), operands);
  operands.require(ProductOp::kX, channels_last(), DType::u8);
  Tensor& weight = operands.inputs[ProductOp::kWeight];
  weight = as_one_batch(weight.permute(channels_last()));
  const bool stored = patches.channels <= kMostExactChannels;
  using enum PackedWeights::Segment;
  const PackedWeights layout(weight.shape(), stored ? winograd_position : tap, 1,
                             stored ? target.int8.wide : target.int8.narrow, target.int8);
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
