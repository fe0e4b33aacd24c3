// Runs the fast convolutions of winograd_forms.hpp, on a block of tiles that fits in cache at a
// time.
//
// F(4x4, 3x3)'s transformed weights take four times the memory. The compact kernel keeps the nine
// taps, and transforms them in cache for each block of tiles.
#include <array>
#include <utility>

#include "cpu/algorithms.hpp"
#include "cpu/product.hpp"
#include "cpu/simd/pack.hpp"
#include "cpu/simd/winograd_tiles.hpp"
#include "tenscope/detail/constant.hpp"

namespace tenscope::detail::cpu {
namespace {

class Winograd {
 public:
  Winograd(const Target& target, const Conv2dOp& op, const Operands& operands, FastForm form,
           bool compact)
      : simd_(target.simd),
        transforms_(simd_.winograd[static_cast<size_t>(form)]),
        form_(form_of(form)),
        in_(operands.inputs[ProductOp::kX].shape()),
        out_(operands.output().shape),
        options_(op.options),
        activation_(op.activation),
        compact_(compact),
        threads_(target.threads),
        grid_(form_, out_, options_.dilation),
        depth_(in_[1] / form_.channel_parts),
        all_columns_(out_[1] / form_.channel_parts),
        shared_(!has_tiles_for_all() &&
                least_blocks() * divide_up(all_columns_, simd_.tuning.winograd_columns) < threads_),
        blocks_(grid_.size(), 1,
                has_tiles_for_all() ? round_up(least_blocks(), threads_) : least_blocks()),
        wanted_tasks_(threads_ * simd_.tuning.tasks_per_thread),
        columns_(all_columns_, std::max(simd_.panel_width, kWinogradChannels), column_parts()),
        sum_columns_(shared_ ? all_columns_ : columns_.largest()),
        compact_depths_(depth_, 1, divide_up(depth_, simd_.tuning.winograd_compact_depth)),
        pixel_offsets_(pixel_offsets()),
        held_block_(scratch_.add<int64_t>(1, threads_)),
        zeros_(scratch_.add<float>(depth_)),
        weight_line_(scratch_.add<float>(
            compact ? form_.span.width * compact_depths_.largest() * simd_.panel_width : 0,
            threads_)),
        inputs_(scratch_.add<float>(form_.positions * position_stride(depth_),
                                    shared_ ? blocks_.parts() : threads_)),
        sums_(scratch_.add<float>(form_.positions * position_stride(sum_columns_),
                                  shared_ ? blocks_.parts() : threads_)) {}

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  /// The products and the transforms, for whole tiles.
  int64_t flops() const {
    constexpr int64_t kCompactFlopsPerWindow = 141;
    const int64_t per_window =
        2 * grid_.products() + (compact_ ? blocks_.parts() * kCompactFlopsPerWindow : 0);
    return per_window * depth_ * all_columns_ +
           grid_.size() * (form_.input_flops * depth_ + form_.output_flops * all_columns_);
  }

  void operator()(const Launch& launch) const {
    std::fill_n(zeros_.in(launch), depth_, 0.0F);
    if (shared_) return run_in_phases(launch);
    for (int worker = 0; worker < threads_; ++worker) *held_block_.in(launch, worker) = -1;
    // Threads that share out the columns of a block each transform its input. That costs less than
    // reading what another core wrote.
    const int64_t parts = blocks_.parts() % threads_ == 0 ? 1 : columns_.parts();
    parallel_for(launch, blocks_.parts() * parts, [&](int64_t task, int worker) {
      const Range block = blocks_[task / parts];
      float* inputs = inputs_.in(launch, worker);
      float* sums = sums_.in(launch, worker);
      if (std::exchange(*held_block_.in(launch, worker), task / parts) != task / parts) {
        transform_inputs(launch, block, {0, depth_}, inputs);
      }
      for (int64_t part = task % parts; part < columns_.parts(); part += parts) {
        const Range columns = columns_[part];
        multiply(launch, {block, columns, {0, form_.positions}, worker}, inputs, sums);
        transform_outputs(launch, block, columns, sums);
      }
    });
  }

 private:
  static constexpr size_t kMostPixels = 36;

  struct Share {
    Range tiles, columns, positions;
    int worker;
  };

  // A thread with tiles of its own reads all the weights, and one with columns of its own
  // transforms all the input.
  bool has_tiles_for_all() const {
    constexpr double kLeastThreadTiles = 24;
    constexpr double kTransformFlopsPerByte = 128;
    const int64_t weights_per_input = all_columns_ * form_.matrices / form_.positions;
    const double break_even = static_cast<double>(weights_per_input) * simd_.tuning.flops_per_byte /
                              kTransformFlopsPerByte;
    return static_cast<double>(grid_.size()) >= threads_ * std::max(kLeastThreadTiles, break_even);
  }

  // Weights that stream from memory need many tiles to repay reading them.
  int64_t least_blocks() const {
    const Tuning& tuning = simd_.tuning;
    const bool streams =
        depth_ * all_columns_ * form_.matrices > tuning.winograd_small_weight_elements;
    const int64_t cached_tiles = tuning.winograd_block_elements / (form_.positions * depth_);
    return divide_up(grid_.size(), streams ? tuning.winograd_streaming_tiles
                                           : std::max<int64_t>(tuning.mr, cached_tiles));
  }

  /// Where threads share a block, a task takes one of this many parts of the positions.
  int64_t position_parts() const { return compact_ ? 1 : form_.positions; }

  int64_t column_parts() const {
    return shared_ ? divide_up(wanted_tasks_, blocks_.parts() * position_parts())
                   : divide_up(all_columns_, simd_.tuning.winograd_columns);
  }

  // The extra cache line keeps a tile's positions out of each other's cache sets.
  int64_t position_stride(int64_t channels) const { return blocks_.largest() * channels + 16; }

  // With too few blocks and columns to go round, all threads share each block: the transforms by
  // tiles and channels, the products by positions and columns.
  void run_in_phases(const Launch& launch) const {
    for_each_tile(launch, depth_, [&](int64_t block, int64_t index, Range tile, Range channels) {
      transform_inputs(launch, tile, channels,
                       inputs_.in(launch, block) + index * depth_ + channels.begin);
    });
    const int64_t shares = position_parts() * columns_.parts();
    const Split positions(form_.positions, 1, position_parts());
    parallel_for(launch, blocks_.parts() * shares, [&](int64_t task, int worker) {
      const int64_t block = task / shares;
      const Range columns = columns_[task % columns_.parts()];
      multiply(launch,
               {blocks_[block], columns, positions[task % shares / columns_.parts()], worker},
               inputs_.in(launch, block), sums_.in(launch, block) + columns.begin);
    });
    for_each_tile(
        launch, all_columns_, [&](int64_t block, int64_t index, Range tile, Range columns) {
          transform_outputs(launch, tile, columns,
                            sums_.in(launch, block) + index * all_columns_ + columns.begin);
        });
  }

  template <class Body>
  void for_each_tile(const Launch& launch, int64_t channels, Body body) const {
    const int64_t longest = blocks_.largest();
    const Split parts(channels, kWinogradChannels, divide_up(wanted_tasks_, grid_.size()));
    parallel_for(launch, blocks_.parts() * longest * parts.parts(), [&](int64_t task, int) {
      const int64_t block = task / parts.parts() / longest;
      const int64_t index = task / parts.parts() % longest;
      const int64_t tile = blocks_[block].begin + index;
      if (tile < blocks_[block].end)
        body(block, index, {tile, tile + 1}, parts[task % parts.parts()]);
    });
  }

  // Between a tile's pixels. A 1x1 convolution leaves out those between its strides.
  Size2d pixel_steps() const {
    return {options_.dilation.height,
            form_.span == form_.side ? options_.stride.width : options_.dilation.width};
  }

  // From a tile's corner, in the order of `transform_input`.
  std::array<int64_t, kMostPixels> pixel_offsets() const {
    const Size2d steps = pixel_steps();
    std::array<int64_t, kMostPixels> offsets{};
    auto offset = offsets.begin();
    for (int64_t first = 0; first < in_[1]; first += depth_) {
      for (int64_t y = 0; y < form_.span.height; ++y) {
        for (int64_t x = 0; x < form_.span.width; ++x) {
          *offset++ = (y * steps.height * in_[3] + x * steps.width) * in_[1] + first;
        }
      }
    }
    return offsets;
  }

  void transform_inputs(const Launch& launch, Range range, Range part, float* inputs) const {
    const float* zeros = zeros_.in(launch);
    // A number, since a pixel of the padding may lie outside the tensor.
    const auto images = reinterpret_cast<uintptr_t>(launch.input(ProductOp::kX) + part.begin);
    const Size2d steps = pixel_steps();
    const Size2d span = form_.span;
    const int64_t count = form_.channel_parts * span.height * span.width;
    const auto is_outside = [](int64_t at, int64_t size) { return at < 0 || at >= size; };
    std::array<const float*, kMostPixels> pixels;
    for (int64_t tile = range.begin; tile < range.end; ++tile, inputs += depth_) {
      const TileGrid::Corner corner = grid_.corner_of(tile);
      const int64_t top = corner.y * options_.stride.height - options_.padding.height;
      const int64_t left = corner.x * options_.stride.width - options_.padding.width;
      const int64_t origin = ((corner.image * in_[2] + top) * in_[3] + left) * in_[1];
      for (size_t i = 0; i < kMostPixels; ++i) {
        pixels[i] =
            reinterpret_cast<const float*>(images + (origin + pixel_offsets_[i]) * sizeof(float));
      }
      for (int64_t y = 0; y < span.height; ++y) {
        if (!is_outside(top + y * steps.height, in_[2])) continue;
        for (int64_t i = y * span.width; i < count; i += span.height * span.width) {
          std::fill_n(&pixels[i], span.width, zeros);
        }
      }
      for (int64_t x = 0; x < span.width; ++x) {
        if (!is_outside(left + x * steps.width, in_[3])) continue;
        for (int64_t i = x; i < count; i += span.width) pixels[i] = zeros;
      }
      transforms_.transform_input(pixels.data(), {inputs, position_stride(depth_), part.size()});
    }
  }

  // The lines of the result that a block is about to write, and those of the input that the next
  // one reads. A single image is left to the caches.
  std::array<PrefetchRange, 2> prefetch_ranges(const Launch& launch, Range block,
                                               Range columns) const {
    if (shared_ || out_[0] == 1 || columns.end < all_columns_ || !grid_.is_line_by_line() ||
        options_.dilation != 1)
      return {};
    const auto lines = [&](const float* first, const Shape& shape, int64_t stride, Range tiles) {
      const auto offset = [&](int64_t tile) {
        const TileGrid::Corner corner = grid_.corner_of(round_up(tile, grid_.width()));
        return (corner.image * shape[2] + corner.y * stride) * shape[3] * shape[1];
      };
      const int64_t elements = offset(tiles.end) - offset(tiles.begin);
      const bool fits = elements <= 2 * simd_.tuning.most_prefetch_elements;
      return PrefetchRange{first + offset(tiles.begin), fits ? std::max<int64_t>(elements, 0) : 0};
    };
    const float* residual = launch.input(ProductOp::kResidual);
    return {lines(residual != nullptr ? residual : launch.output(), out_, 1, block),
            lines(launch.input(ProductOp::kX), in_, options_.stride.height,
                  {block.end, block.end + block.size()})};
  }

  // A position's product for the tiles that need it, without B. It may have no rows.
  GemmBlock product_at(int64_t position, const Share& share, const float* inputs,
                       float* sums) const {
    const Range tiles = grid_.needing(position, share.tiles);
    const int64_t skipped = tiles.size() > 0 ? tiles.begin - share.tiles.begin : 0;
    return {.rows = tiles.size(),
            .columns = share.columns.size(),
            .length = depth_,
            .a = inputs + position * position_stride(depth_) + skipped * depth_,
            .a_stride = depth_,
            .panel_stride = depth_ * simd_.panel_width,
            .out = sums + position * position_stride(sum_columns_) + skipped * sum_columns_,
            .out_stride = sum_columns_,
            .out_is_cached = !simd_.tuning.winograd_prefetches_sums};
  }

  void multiply(const Launch& launch, const Share& share, const float* inputs, float* sums) const {
    if (compact_) return transform_and_multiply(launch, share, inputs, sums);
    const auto panels = [&](int64_t position, int64_t column) {
      return launch.input(ProductOp::kWeight) +
             (form_.matrix_at(position) * all_columns_ + column) * depth_;
    };
    const auto prefetch = prefetch_ranges(launch, share.tiles, share.columns);
    const std::array parts = {divide_up(prefetch[0].elements, form_.positions),
                              divide_up(prefetch[1].elements, form_.positions)};
    for (int64_t p = share.positions.begin; p < share.positions.end; ++p) {
      GemmBlock gemm = product_at(p, share, inputs, sums);
      if (gemm.rows == 0) continue;
      gemm.panels = panels(p, share.columns.begin);
      gemm.next_panel = p + 1 < share.positions.end
                            ? panels(p + 1, share.columns.begin)
                            : panels(share.positions.begin, share.columns.end % all_columns_);
      for (size_t i = 0; i < prefetch.size(); ++i) {
        gemm.prefetch[i] = {prefetch[i].first + p * parts[i], parts[i]};
      }
      if (shared_) gemm.prefetch[0] = {gemm.a + position_stride(depth_), gemm.rows * depth_};
      simd_.gemm(gemm);
    }
  }

  // For all positions. The products meanwhile prefetch the next taps, which follow in memory.
  void transform_and_multiply(const Launch& launch, const Share& share, const float* inputs,
                              float* sums) const {
    const int64_t span = form_.span.width;
    float* line = weight_line_.in(launch, share.worker);
    const float* taps = launch.input(ProductOp::kWeight) + share.columns.begin * depth_ * 9;
    for (int64_t column = 0; column < share.columns.size(); column += simd_.panel_width) {
      const int64_t width = std::min(simd_.panel_width, share.columns.size() - column);
      for (int64_t part = 0; part < compact_depths_.parts(); ++part) {
        const Range depth = compact_depths_[part];
        const int64_t panel_size = depth.size() * width;
        for (int64_t p = 0; p < form_.positions; ++p) {
          if (p % span == 0) simd_.winograd_weights({taps, depth.size(), width, p / span, line});
          GemmBlock gemm = product_at(p, share, inputs + depth.begin, sums + column);
          gemm.columns = width;
          gemm.length = depth.size();
          gemm.panels = line + p % span * panel_size;
          gemm.next_panel = taps + 9 * panel_size + p * panel_size / 4;
          gemm.addend = part > 0 ? gemm.out : nullptr;
          if (gemm.rows > 0) simd_.gemm(gemm);
        }
        taps += 9 * panel_size;
      }
    }
  }

  void transform_outputs(const Launch& launch, Range range, Range columns, float* sums) const {
    for (int64_t tile = range.begin; tile < range.end; ++tile, sums += sum_columns_) {
      const TileGrid::Corner corner = grid_.corner_of(tile);
      if (corner.y >= out_[2] || corner.x >= out_[3]) continue;
      transforms_.transform_output({sums, position_stride(sum_columns_), columns.size()},
                                   output_of(launch, corner, columns.begin));
    }
  }

  WinogradOutput output_of(const Launch& launch, const TileGrid::Corner& corner,
                           int64_t column) const {
    const int64_t offset =
        ((corner.image * out_[2] + corner.y) * out_[3] + corner.x) * out_[1] + column;
    const float* residual = launch.input(ProductOp::kResidual);
    const float* bias = launch.input(ProductOp::kBias);
    const Size2d apart = options_.dilation;
    const auto inside = [](int64_t side, int64_t left, int64_t step) {
      return left >= side * step ? side : divide_up(left, step);
    };
    return {launch.output() + offset,
            residual != nullptr ? residual + offset : nullptr,
            bias != nullptr ? bias + column : nullptr,
            activation_,
            apart.height * out_[3] * out_[1],
            apart.width * out_[1],
            {inside(form_.side.height, out_[2] - corner.y, apart.height),
             inside(form_.side.width, out_[3] - corner.x, apart.width)}};
  }

  const SimdKernels& simd_;
  const WinogradKernels& transforms_;
  const WinogradForm& form_;
  Shape in_;
  Shape out_;
  Conv2dOptions options_;
  Activation activation_;
  bool compact_;
  int threads_;
  TileGrid grid_;
  /// Of each position's product.
  int64_t depth_;
  int64_t all_columns_;
  /// Whether threads share blocks, instead of each taking whole ones.
  bool shared_;
  Split blocks_;
  int64_t wanted_tasks_;
  Split columns_;
  int64_t sum_columns_;
  Split compact_depths_;
  std::array<int64_t, kMostPixels> pixel_offsets_;
  ScratchLayout scratch_;
  ScratchLayout::Array<int64_t> held_block_;
  ScratchLayout::Array<float> zeros_;
  ScratchLayout::Array<float> weight_line_;
  ScratchLayout::Array<float> inputs_;
  ScratchLayout::Array<float> sums_;
};

// The transforms outweigh the saving on an image that is smaller than one large tile, and with few
// channels where the saving is small.
template <FastForm kForm>
bool suits_form(const Conv2dOp& op, const Operands& operands, const Target& /*target*/) {
  constexpr int64_t kManyChannels = 64;
  const Shape& weight = operands.inputs[ProductOp::kWeight].shape();
  const Shape& out = operands.output().shape;
  const int64_t unit = form_of(kForm).channel_parts * kWinogradChannels;
  if (!is_constant(operands.inputs[ProductOp::kWeight]) || op.options.groups != 1 ||
      weight[0] % unit != 0 || weight[1] % unit != 0 || weight[1] == 0 || out[2] * out[3] < 16) {
    return false;
  }
  const Size2d window(weight[2], weight[3]);
  const bool is_wide = std::min(weight[0], weight[1]) >= kManyChannels;
  if (kForm != FastForm::strassen && kForm != FastForm::f2_stride2) {
    return window == 3 && op.options.stride == 1;
  }
  if (!is_wide || op.options.dilation != 1) return false;
  return kForm == FastForm::strassen ? window == 1 : window == 3 && op.options.stride == 2;
}

// Larger tiles save more multiplications but enlarge the weights, which on a small image then take
// longer to read than to use.
template <FastForm kForm>
Work estimate_form(const Conv2dOp& op, const Operands& operands, const Target& target) {
  const WinogradForm& form = form_of(kForm);
  const Shape& weight = operands.inputs[ProductOp::kWeight].shape();
  const Shape& out = operands.output().shape;
  const int64_t matrix = weight[0] * weight[1] / (form.channel_parts * form.channel_parts);
  const int64_t products =
      TileGrid(form, {1, out[1], out[2], out[3]}, op.options.dilation).products();
  Work work = convolution_work(operands, matrix * form.matrices, matrix * products, target);
  if (kForm == FastForm::strassen) {
    // Its saving is small enough that the transforms count, which write and read again the input
    // and the result.
    work.memory_bytes +=
        static_cast<double>(out[0] * out[2] * out[3] * (weight[0] + weight[1])) * 2 * sizeof(float);
  }
  return work;
}

// The transformed weights pass through L2, which on Zen 3 takes as long as reading them from
// memory, and overlaps with nothing. So only `--tune` picks it.
Work estimate_compact(const Conv2dOp& op, const Operands& operands, const Target& target) {
  Work work = estimate_form<FastForm::f4>(op, operands, target);
  work.memory_bytes += work.memory_bytes / 4;
  return work;
}

template <FastForm kForm, bool kCompact = false>
Kernel build_form(const Conv2dOp& op, Operands& operands, const Target& target) {
  const int64_t epilogue_flops =
      op.cost(operands.inputs, operands.output().shape).elementwise_flops;
  require_conv_layouts(operands);
  if (Tensor& weight = operands.inputs[ProductOp::kWeight]; kCompact) weight = weight.flatten(1);
  operands.transform(ProductOp::kWeight, kCompact ? make_pack_op(target.simd)
                                                  : make_winograd_pack_op(kForm, target.simd));
  const Winograd run(target, op, operands, kForm, kCompact);
  return {.run = run,
          .order = channels_last(),
          .scratch_bytes = run.scratch_bytes(),
          .executed_flops = run.flops() + epilogue_flops,
          .may_overwrite = ProductOp::kResidual};
}

template <FastForm kForm>
void add_form(Algorithms& table, std::string_view name) {
  table.add<Conv2dOp>(
      {name, build_form<kForm>, Accepts::floats, suits_form<kForm>, estimate_form<kForm>});
}

}  // namespace

void add_winograd(Algorithms& table) {
  using enum FastForm;
  add_form<f2>(table, "winograd_f2");
  add_form<f4>(table, "winograd_f4");
  add_form<f4x2>(table, "winograd_f4x2");
  add_form<f2_stride2>(table, "winograd_stride2");
  add_form<strassen>(table, "strassen");
  table.add<Conv2dOp>({"winograd_f4_compact", build_form<f4, true>, Accepts::floats, suits_form<f4>,
                       estimate_compact});
}

}  // namespace tenscope::detail::cpu
