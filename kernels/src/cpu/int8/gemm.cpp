// Cuts an int8 product into tasks and blocks. Linear layers and all direct convolutions differ only
// in where their rows come from.
#include "cpu/int8/patch_rows.hpp"
#include "cpu/int8/results.hpp"

namespace tenscope::detail::cpu {
namespace {

// The rows whose sums wait in L1 for their epilogue.
constexpr int64_t kStripRows = 8 * kInt8TileRows;

struct Int8Tasks {
  int64_t batches;
  int64_t rows_per_batch;
  Split rows;
  Split columns;
};

// `row_bytes` is what a row of A adds to a block.
Int8Tasks int8_tasks(int64_t batches, int64_t rows, int64_t row_bytes, const PackedWeights& weights,
                     const Target& target) {
  const Tuning& tuning = target.simd.tuning;
  const bool small = weights.batch_bytes() <= tuning.int8_small_weight_bytes;
  const int64_t most_rows =
      std::max(kStripRows, (small ? tuning.int8_short_block_bytes : tuning.int8_block_bytes) /
                               std::max(row_bytes, small ? weights.columns : 1));
  int64_t row_parts = divide_up(rows, most_rows);
  int64_t column_parts = 1;
  if (const int64_t threads = target.threads; threads > 1) {
    // With rows of its own, a thread finds in its own cache what it wrote in the step before.
    const int64_t blocks = batches * divide_up(weights.columns, kInt8BlockColumns);
    const bool by_rows = rows >= threads * tuning.int8_least_thread_rows;
    row_parts = std::max(row_parts, divide_up(threads, blocks));
    if (by_rows && batches < threads) row_parts = round_up(row_parts, threads);
    column_parts = divide_up(threads * tuning.tasks_per_thread, batches * row_parts);
  }
  return {batches, rows, Split(rows, kInt8TileRows, row_parts),
          Split(weights.columns, kInt8BlockColumns, column_parts)};
}

template <class Rows>
class Int8Gemm {
 public:
  static constexpr bool kDepthwise = std::is_same_v<Rows, DepthwiseRows>;

  struct Parts {
    const Int8Kernels& kernels;
    const Int8Format& format;
    PackedWeights weights;
    Int8Results results;
    Int8Tasks tasks;
    Rows rows;
    std::vector<int64_t> segments;
  };

  Int8Gemm(Parts parts, int workers, ScratchLayout& scratch)
      : at_(std::move(parts)), workers_(workers), filled_(scratch.add<Filled>(1, workers)) {}

  void operator()(const Launch& launch) const {
    for (int worker = 0; worker < workers_; ++worker) *filled_.in(launch, worker) = {};
    const Int8Tasks& tasks = at_.tasks;
    const int64_t per_batch = tasks.rows.parts() * tasks.columns.parts();
    parallel_for(launch, tasks.batches * per_batch, [&](int64_t task, int worker) {
      const int64_t batch = task / per_batch;
      const Range rows = tasks.rows[task % per_batch / tasks.columns.parts()];
      const int64_t first = batch * tasks.rows_per_batch + rows.begin;
      Filled& filled = *filled_.in(launch, worker);
      if (filled.first_row != first) {
        filled = {first, at_.rows.fill(launch, {first, first + rows.size()}, worker)};
      }
      run_task(launch, at_.weights.in(launch, batch), filled, rows.size(),
               tasks.columns[task % tasks.columns.parts()]);
    });
  }

 private:
  /// The rows that a worker has at hand.
  struct Filled {
    int64_t first_row = -1;
    const std::byte* const* starts = nullptr;
  };

  // The panels of a block of columns are read from memory once, and then from cache by each strip.
  // The tiles meanwhile prefetch the next block's.
  void run_task(const Launch& launch, const PackedWeights::View& weights, const Filled& filled,
                int64_t rows, Range columns) const {
    const PackedWeights& layout = at_.weights;
    const int64_t tiles = divide_up(rows, kInt8TileRows);
    const int64_t strip_rows = kInt8TileRows * divide_up(tiles, divide_up(rows, kStripRows));
    const auto multiply = kDepthwise ? at_.format.multiply_depthwise : at_.format.multiply;
    const int64_t panel_bytes = layout.panel_bytes();
    const int64_t block_panels = kInt8BlockColumns / layout.width;
    alignas(64) std::array<int32_t, kStripRows * kInt8BlockColumns> sums;
    Int8Block block{.segments = at_.segments,
                    .words = layout.words,
                    .word_stride = at_.rows.word_stride(),
                    .panel_step = layout.step_bytes(),
                    .zero = at_.results.shared_zero(launch) - offset_of(at_.format.a),
                    .ahead_step = std::min<int64_t>(64, divide_up(layout.step_bytes(), tiles))};
    int64_t first_panel = columns.begin / layout.width;
    for (int64_t first = columns.begin; first < columns.end;
         first += kInt8BlockColumns, first_panel += block_panels) {
      const Range part{first, std::min(first + kInt8BlockColumns, columns.end)};
      const int64_t next_panel = part.end < layout.columns ? first_panel + block_panels : 0;
      block.ahead = reinterpret_cast<uintptr_t>(weights.panels + next_panel * panel_bytes);
      block.sums_stride = (part.size() + at_.kernels.lanes - 1) & -at_.kernels.lanes;
      for (int64_t row = 0; row < rows; row += block.rows) {
        Int8Epilogue epilogue = at_.results.epilogue(launch, weights, filled.first_row + row, part);
        const bool fused = epilogue.is_calibrated() && at_.format.a != Conversion::widen &&
                           block.sums_stride == part.size();
        block.epilogue = fused ? &epilogue : nullptr;
        block.rows = fused ? rows : std::min(strip_rows, rows - row);
        block.a = filled.starts + row;
        const int64_t element_bytes = epilogue.result == DType::u8 ? 1 : kWordBytes;
        block.destination = static_cast<const std::byte*>(epilogue.out);
        block.destination_stride = epilogue.out_stride * element_bytes;
        block.destination_bytes = part.size() * element_bytes;
        for (int64_t column = first, panel = first_panel; column < part.end;
             column += layout.width, ++panel) {
          block.columns = std::min(layout.width, part.end - column);
          block.a_offset = a_offset(panel);
          block.panel = weights.panels + panel * panel_bytes;
          block.column_sums = weights.sums + column;
          block.sums = sums.data() + (column - first);
          block.epilogue_column = column - first;
          multiply(block);
          block.destination_bytes = 0;
        }
        if (fused) continue;
        epilogue.rows = block.rows;
        epilogue.sums = sums.data();
        epilogue.sums_stride = block.sums_stride;
        at_.kernels.finish(epilogue);
      }
    }
  }

  int64_t a_offset(int64_t panel) const {
    if (kDepthwise) return panel * at_.weights.width * kWordBytes;
    if (at_.weights.group_columns == at_.weights.columns) return 0;
    return at_.weights.first_channel(panel) * value_bytes(at_.format.a);
  }

  Parts at_;
  int workers_;
  ScratchLayout::Array<Filled> filled_;
};

// x is [images, channels, height, width], and the weight as `PackedWeights` takes it.
Kernel build_on_patches(const Int8ProductOp& op, Operands& operands, const Patches& patches,
                        const Target& target) {
  const Shape weight = operands.inputs[ProductOp::kWeight].shape();
  const int64_t groups = patches.options.groups;
  const bool by_lines = groups == 1 && patches.options.dilation.width == 1;
  const Int8Format& format = format_for(op, operands, target.int8);
  using enum PackedWeights::Segment;
  const PackedWeights layout(weight, by_lines ? window_line : tap, groups, format, target.int8);
  pack_weights(operands, layout);
  const Int8Results results(op, operands, target);

  const Size2d stride = patches.options.stride;
  const int64_t row_bytes = patches.channels * value_bytes(format.a) *
                            std::min(stride.height, weight[2]) * std::min(stride.width, weight[3]);
  const Int8Tasks tasks =
      int8_tasks(weight[0], operands.output().shape.elements() / (weight[0] * weight[1]), row_bytes,
                 layout, target);
  const int64_t overread =
      layout.words * layout.values_per_word - (by_lines ? weight[3] : 1) * weight[4];
  ScratchLayout scratch;
  const PatchRows rows({patches, operands.inputs[ProductOp::kX].strides(), format.a,
                        tasks.rows.largest(), target.threads},
                       overread, target.int8, scratch);
  const Int8Gemm<PatchRows> run(
      {target.int8, format, layout, results, tasks, rows, rows.segments(by_lines)}, target.threads,
      scratch);
  return results.kernel(run, scratch.bytes());
}

Kernel build_int8_linear(const Int8ProductOp& op, Operands& operands, const Target& target) {
  operands.require_row_major(ProductOp::kX, DType::u8);
  Tensor& x = operands.inputs[ProductOp::kX];
  Tensor& weight = operands.inputs[ProductOp::kWeight];
  const int64_t depth = weight.size(-1);
  const int64_t rows = x.elements() / depth;
  x = x.reshape({1, rows, 1, depth}).permute({0, 3, 1, 2});
  weight = weight.reshape({-1, weight.size(-2), 1, 1, depth}, operands.where);
  return build_on_patches(op, operands, {{rows, 1}, {rows, 1}, 1, {}, depth}, target);
}

Kernel build_int8_convolution(const Int8ProductOp& op, Operands& operands, const Target& target) {
  const Patches patches = patches_of(Conv2dOp(*op.convolution), operands);
  // The three planes of an image are joined while it is padded.
  if (patches.channels != 3 || !operands.inputs[ProductOp::kX].is_contiguous()) {
    operands.require(ProductOp::kX, channels_last(), DType::u8);
  }
  Tensor& weight = operands.inputs[ProductOp::kWeight];
  weight = as_one_batch(weight.permute(channels_last()));
  return build_on_patches(op, operands, patches, target);
}

Kernel build_int8_depthwise(const Int8ProductOp& op, Operands& operands, const Target& target) {
  const Patches patches = patches_of(Conv2dOp(*op.convolution), operands);
  operands.require(ProductOp::kX, channels_last(), DType::u8);
  const Int8Format& format = format_for(op, operands, target.int8);
  // To the packer, the lines of the window are the depth.
  Tensor& weight = operands.inputs[ProductOp::kWeight];
  weight = as_one_batch(weight.permute({0, 3, 1, 2}));
  const PackedWeights layout(weight.shape(), PackedWeights::Segment::tap, 1, format, target.int8);
  pack_weights(operands, layout);
  const Int8Results results(op, operands, target);

  const int64_t pixels = operands.output().shape.elements() / patches.channels;
  const int64_t row_bytes =
      patches.channels * kWordBytes * layout.words * patches.options.stride.width;
  const int64_t parts = divide_up(
      pixels,
      std::max(4 * kInt8TileRows, target.simd.tuning.int8_depthwise_block_bytes / row_bytes));
  const Int8Tasks tasks{1, pixels, Split(pixels, kInt8TileRows, round_up(parts, target.threads)),
                        Split(patches.channels, kInt8BlockColumns, 1)};
  ScratchLayout scratch;
  const DepthwiseRows rows({patches, {}, format.a, tasks.rows.largest(), target.threads},
                           target.int8, scratch);
  const Int8Gemm<DepthwiseRows> run(
      {target.int8, format, layout, results, tasks, rows, rows.segments()}, target.threads,
      scratch);
  return results.kernel(run, scratch.bytes());
}

bool is_int8_linear(const Int8ProductOp& op, const Operands& /*operands*/,
                    const Target& /*target*/) {
  return !op.convolution;
}

bool is_int8_depthwise(const Int8ProductOp& op, const Operands& operands, const Target& target) {
  return op.convolution && is_depthwise(Conv2dOp(*op.convolution), operands, target);
}

bool is_int8_convolution(const Int8ProductOp& op, const Operands& operands, const Target& target) {
  return op.convolution && !is_int8_depthwise(op, operands, target);
}

}  // namespace

void add_int8_gemm(Algorithms& table) {
  using enum Accepts;
  table.add<Int8ProductOp>({"int8_gemm", build_int8_linear, numbers, is_int8_linear});
  table.add<Int8ProductOp>({"int8_gemm", build_int8_convolution, numbers, is_int8_convolution});
  table.add<Int8ProductOp>({"int8_depthwise", build_int8_depthwise, numbers, is_int8_depthwise});
}

}  // namespace tenscope::detail::cpu
