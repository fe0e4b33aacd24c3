// Cuts a product into tasks and cache blocks. A convolution reads its patches straight from the
// image, through a table of pointers.
#include <utility>

#include "cpu/algorithms.hpp"
#include "cpu/product.hpp"
#include "cpu/simd/balance.hpp"
#include "cpu/simd/pack.hpp"
#include "cpu/simd/patch_table.hpp"
#include "cpu/simd/pointwise_pair.hpp"

namespace tenscope::detail::cpu {
namespace {

// A depth block prefetches the next as if that were of its own size. So equal blocks are worth a
// few more passes over the result.
int64_t equal_parts(int64_t segments, int64_t least) {
  for (int64_t parts = least; parts < 2 * least; ++parts) {
    if (segments % parts == 0) return parts;
  }
  return least;
}

class Gemm {
 public:
  /// `balanced` asks for the fast inner product.
  Gemm(const Target& target, const Product& product, bool balanced = false)
      : simd_(target.simd),
        product_(product),
        balanced_(balanced),
        threads_(target.threads),
        segments_(product.patches ? product.patches->segments() : 1),
        length_(product.depth / segments_),
        segment_groups_(segments_, 1, equal_parts(segments_, divide_up(product.depth, kc()))),
        pieces_(length_, balanced ? 48 : 16, divide_up(length_, kc())),
        rows_(product.rows, balanced ? simd_.tuning.balanced_mr : simd_.tuning.mr,
              row_parts(target.threads)),
        columns_(product.columns,
                 panel_width() * (product.rows == 1 && !may_stream() ? kRowPanels : 1),
                 column_parts(target.threads)) {
    if (balanced) {
      layout_.emplace(simd_, product.columns, block_ends());
      balanced_rows_.emplace(target, rows_.largest(), block_depth(), scratch_);
    }
    if (!product.patches) return;
    const Patches& patches = *product.patches;
    table_ = PatchTable(patches, {patches.segments_per_line(), rows_.largest(), target.threads},
                        scratch_);
  }

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  const BalancedLayout& layout() const { return *layout_; }

  void operator()(const Launch& launch) const {
    if (table_) table_->reset(launch);
    const int64_t tasks = rows_.parts() * columns_.parts();
    parallel_for(launch, product_.batches * tasks, [&](int64_t task, int worker) {
      run_task(launch, task / tasks, rows_[task % tasks / columns_.parts()],
               columns_[task % columns_.parts()], worker);
    });
  }

  /// All the columns of these rows, for a product without batches or patches.
  void run_rows(const Launch& launch, Range rows) const {
    run_task(launch, 0, rows, {0, product_.columns}, 0);
  }

 private:
  int64_t kc() const { return balanced_ ? simd_.tuning.balanced_kc : simd_.tuning.kc; }
  bool may_stream() const {
    return product_.rows == 1 && !balanced_ && simd_.tuning.memory_streams.panels > 0;
  }
  int64_t block_depth() const { return segment_groups_.largest() * pieces_.largest(); }
  int64_t panel_width() const {
    return balanced_ ? kBalancedVectors * simd_.lanes : simd_.panel_width;
  }
  int64_t panel_stride() const {
    return balanced_ ? layout_->panel_stride() : product_.depth * simd_.panel_width;
  }

  std::vector<int64_t> block_ends() const {
    std::vector<int64_t> ends;
    for (int64_t group = 0, end = 0; group < segment_groups_.parts(); ++group) {
      for (int64_t piece = 0; piece < pieces_.parts(); ++piece) {
        ends.push_back(end += segment_groups_[group].size() * pieces_[piece].size());
      }
    }
    return ends;
  }

  int64_t block_rows() const {
    if (product_.columns * product_.depth <= simd_.tuning.small_weight_elements) {
      return simd_.tuning.short_mc;
    }
    if (balanced_) return divide_up(simd_.tuning.balanced_block_elements, block_depth());
    return std::max(simd_.tuning.least_mc, simd_.tuning.a_block_elements / product_.depth);
  }

  // Blocks get shorter only if there would not be a panel of one for each thread to take twice.
  int64_t row_parts(int threads) const {
    const int64_t panels = product_.batches * divide_up(product_.columns, panel_width());
    int64_t least = threads == 1 ? 1 : divide_up(2 * int64_t{threads}, panels);
    if (balanced_ && threads > 1) {
      const int64_t wanted =
          divide_up(threads * simd_.tuning.balanced_tasks_per_thread, wide_column_parts());
      least = std::max(least, std::min(wanted, product_.rows / simd_.tuning.short_mc));
    }
    return std::max(least, divide_up(product_.rows, block_rows()));
  }

  int64_t wide_column_parts() const {
    return std::max<int64_t>(product_.columns / simd_.tuning.balanced_task_columns, 1);
  }

  int64_t column_parts(int threads) const {
    if (threads == 1) return 1;
    if (balanced_) {
      const int64_t wanted =
          divide_up(threads * simd_.tuning.balanced_tasks_per_thread, rows_.parts());
      const int64_t parts = std::min(wanted, wide_column_parts());
      // Few tasks must come out even among the threads.
      if (rows_.parts() * parts % threads == 0) return parts;
      return std::max(parts, divide_up(2 * int64_t{threads}, rows_.parts()));
    }
    const int64_t parts =
        divide_up(threads * simd_.tuning.tasks_per_thread, product_.batches * rows_.parts());
    return may_stream() ? std::min(parts, streamed_parts(threads)) : parts;
  }

  // A task should have as many panels as it can read side by side, once each thread has one.
  int64_t streamed_parts(int threads) const {
    const int64_t panels = divide_up(product_.columns, panel_width());
    const int64_t tasks = product_.batches * divide_up(panels, simd_.tuning.memory_streams.panels);
    return std::min(divide_up(round_up(tasks, threads), product_.batches),
                    divide_up(panels, kRowPanels));
  }

  // The input and the result of the rows that follow a block, if they are likely to be out of
  // cache.
  std::array<PrefetchRange, 2> next_block(const Launch& launch, int64_t first_row,
                                          int64_t rows) const {
    const Product& p = product_;
    const int64_t next = first_row + rows;
    if (next >= p.batches * p.rows || columns_.parts() > 1) return {};
    const float* residual = launch.input(ProductOp::kResidual);
    const float* result = residual != nullptr ? residual : launch.output();
    std::array<PrefetchRange, 2> ranges;
    if (rows * p.columns <= simd_.tuning.most_prefetch_elements) {
      ranges[0] = {result + next * p.columns, rows * p.columns};
    }
    if (!p.patches) ranges[1] = {launch.input(ProductOp::kX) + next * p.depth, rows * p.depth};
    return ranges;
  }

  void run_task(const Launch& launch, int64_t batch, Range rows, Range columns, int worker) const {
    const Product& p = product_;
    const int64_t width = panel_width();
    const int64_t first_row = batch * p.rows + rows.begin;
    const int64_t corner = first_row * p.columns + columns.begin;
    const float* const* table = table_ ? table_->for_rows(launch, rows, worker) : nullptr;
    const Packing packing(simd_);
    const float* panels = launch.input(ProductOp::kWeight) +
                          batch * packing.padded(p.columns) * p.depth +
                          columns.begin / width * panel_stride();
    const int64_t first_width = balanced_ ? width : packing.width_at(columns.begin, p.columns);
    const float* bias = launch.input(ProductOp::kBias);
    const float* residual = launch.input(ProductOp::kResidual);

    // The first block brings in the bias and residual, later ones add to the result so far, and
    // the last applies the activation.
    GemmBlock block{.rows = rows.size(),
                    .columns = columns.size(),
                    .a_stride = p.depth,
                    .panels = panels,
                    .panel_stride = panel_stride(),
                    .out = launch.output() + corner,
                    .out_stride = p.columns,
                    .bias = bias != nullptr ? bias + columns.begin : nullptr,
                    .addend = residual != nullptr ? residual + corner : nullptr};
    if (may_stream()) {
      // An operand that is no constant is not among the plan's weights.
      const int64_t own_bytes = p.batches * p.columns * p.depth * int64_t{sizeof(float)};
      block.row_streams =
          simd_.tuning.row_streams(std::max(launch.weight_bytes, own_bytes), threads_);
    }
    block.prefetch = next_block(launch, first_row, rows.size());
    int64_t done = 0;
    for (int64_t group = 0; group < segment_groups_.parts(); ++group) {
      for (int64_t piece = 0; piece < pieces_.parts(); ++piece) {
        block.segments = segment_groups_[group].size();
        block.length = pieces_[piece].size();
        if (table != nullptr) {
          block.a_table = table + segment_groups_[group].begin * rows.size();
          block.a_offset = pieces_[piece].begin;
        } else {
          block.a = launch.input(ProductOp::kX) + first_row * p.depth + done;
        }
        const int64_t begin = std::exchange(done, done + block.segments * block.length);
        const int64_t next_row =
            block.panel_row + (balanced_ ? kBalancedHeaderRows : 0) + done - begin;
        block.next_panel = panels + next_row * first_width;
        if (done == p.depth) {
          const int64_t next_column = columns.end < p.columns ? columns.size() : -columns.begin;
          block.next_panel = panels + next_column / width * block.panel_stride;
          block.activation = p.activation;
          if (launch.next_weights != nullptr && columns.end == p.columns &&
              first_row + rows.size() == p.batches * p.rows) {
            block.next_panel = static_cast<const float*>(launch.next_weights);
          }
        }
        if (balanced_) {
          const float* factors = launch.input(ProductOp::kWeight) + layout_->factors_offset();
          simd_.gemm(balanced_rows_->balance(launch, block, factors + begin, worker));
        } else {
          simd_.gemm(block);
        }
        block.panel_row = next_row;
        block.prefetch = {};
        block.bias = nullptr;
        block.addend = block.out;
      }
    }
  }

  const SimdKernels& simd_;
  Product product_;
  bool balanced_;
  int threads_;
  int64_t segments_;
  int64_t length_;
  /// A depth block is several whole segments, or a piece of one that is too long.
  Split segment_groups_;
  Split pieces_;
  Split rows_;
  Split columns_;
  ScratchLayout scratch_;
  std::optional<PatchTable> table_;
  std::optional<BalancedLayout> layout_;
  std::optional<BalancedRows> balanced_rows_;
};

template <class Kind>
Kernel build_gemm(const Kind& op, Operands& operands, const Target& target) {
  const Product product = as_product(op, operands);
  operands.transform(ProductOp::kWeight, make_pack_op(target.simd));
  const Gemm run(target, product);
  return {.run = run,
          .order = product.order,
          .scratch_bytes = run.scratch_bytes(),
          .may_overwrite = ProductOp::kResidual};
}

Work estimate_direct(const LinearOp& op, const Operands& operands, const Target& /*target*/) {
  return {2 * static_cast<double>(op.cost(operands.inputs, operands.output().shape).macs)};
}

Work estimate_direct(const Conv2dOp& /*op*/, const Operands& operands, const Target& target) {
  const Shape& out = operands.output().shape;
  const int64_t weights = operands.inputs[ProductOp::kWeight].elements();
  return convolution_work(operands, weights, weights * out[2] * out[3], target);
}

template <class Kind>
bool suits_inner_product(const Kind& op, const Operands& operands, const Target& target) {
  if constexpr (std::is_same_v<Kind, Conv2dOp>) {
    if (op.options.groups != 1) return false;
  }
  return suits_balancing(operands.inputs[ProductOp::kWeight], target);
}

template <class Kind>
Work estimate_inner_product(const Kind& op, const Operands& operands, const Target& target) {
  return balanced_work(estimate_direct(op, operands, target),
                       operands.inputs[ProductOp::kWeight].shape(), target.simd);
}

// Its additions do not count as executed FLOPs: they take none of the FMA peak, which those are
// compared with.
template <class Kind>
Kernel build_inner_product(const Kind& op, Operands& operands, const Target& target) {
  const Cost cost = op.cost(operands.inputs, operands.output().shape);
  const Product product = as_product(op, operands);
  const Gemm fast(target, product, true);
  const Gemm plain(target, product);
  operands.transform(ProductOp::kWeight, make_pack_op(target.simd));
  operands.transform(ProductOp::kWeight, make_balance_op({fast.layout()}));
  const auto is_plain = [size = fast.layout().size()](const void* weights) {
    return !are_balanced(weights, size);
  };
  const auto run = [=](const Launch& launch) {
    (is_plain(launch.inputs[ProductOp::kWeight]) ? plain : fast)(launch);
  };
  return {.run = run,
          .order = product.order,
          .scratch_bytes = std::max(fast.scratch_bytes(), plain.scratch_bytes()),
          .executed_flops =
              2 * (cost.macs - product.rows * fast.layout().saved_macs()) + cost.elementwise_flops,
          .may_overwrite = ProductOp::kResidual,
          .fallback = {
              {ProductOp::kWeight, is_plain, product.patches ? "indirect_gemm" : "packed_gemm"}}};
}

Kernel build_pointwise_pair(const PointwisePairOp& op, Operands& operands, const Target& target) {
  require_conv_layouts(operands);
  operands.require_row_major(PointwisePairOp::kSecondBias);
  const Shape& shape = operands.output().shape;
  const int64_t pixels = shape.elements() / shape[1];
  // Each is planned as if for one thread, since the tasks are the pair's.
  Target alone = target;
  alone.threads = 1;
  const auto stage = [&](size_t input, Activation activation) {
    Tensor& weight = operands.inputs[input];
    const Gemm gemm(alone, {1, pixels, weight.size(0), weight.size(1), activation});
    weight = weight.permute(channels_last()).flatten(1, operands.where);
    operands.transform(input, make_pack_op(target.simd));
    return gemm;
  };
  const Tuning& tuning = target.simd.tuning;
  const auto run = [first = stage(ProductOp::kWeight, op.activations[0]),
                    second = stage(PointwisePairOp::kSecondWeight, op.activations[1]),
                    rows = Split(pixels, tuning.mr, divide_up(pixels, tuning.short_mc))](
                       const Launch& launch) {
    const std::array<const void*, 4> inputs = {launch.output(),
                                               launch.input(PointwisePairOp::kSecondWeight),
                                               launch.input(PointwisePairOp::kSecondBias), nullptr};
    parallel_for(launch, rows.parts(), [&](int64_t task, int /*worker*/) {
      first.run_rows(launch, rows[task]);
      second.run_rows({launch.queue, inputs, launch.outputs.subspan(1), nullptr}, rows[task]);
    });
  };
  return {.run = run, .order = channels_last(), .may_overwrite = ProductOp::kResidual};
}

// With few channels a segment is too short to repay finding it. Writing the padding out first makes
// each line of the window one segment.
Kernel build_indirect_gemm(const Conv2dOp& op, Operands& operands, const Target& target) {
  constexpr int64_t kFewChannels = 8;
  const Shape& weight = operands.inputs[ProductOp::kWeight].shape();
  Conv2dOp direct = op;
  if (weight[1] < kFewChannels && weight[3] > 1 && op.options.padding.width > 0) {
    operands.transform(ProductOp::kX, make_pad_op(op.options.padding));
    direct.options.padding = 0;
  }
  return build_gemm(direct, operands, target);
}

}  // namespace

void add_gemm(Algorithms& table) {
  using enum Accepts;
  table.add<LinearOp>({"packed_gemm", build_gemm});
  table.add<MatmulOp>({"packed_gemm", build_gemm});
  table.add<PointwisePairOp>({"paired_gemm", build_pointwise_pair});
  table.add<Conv2dOp>({"packed_gemm", build_gemm, floats, is_one_product, estimate_direct});
  table.add<Conv2dOp>(
      {"indirect_gemm", build_indirect_gemm, floats, needs_patches, estimate_direct});
  table.add<LinearOp>({"fast_inner_product", build_inner_product, floats, suits_inner_product,
                       estimate_inner_product});
  table.add<Conv2dOp>({"fast_inner_product", build_inner_product, floats, suits_inner_product,
                       estimate_inner_product});
}

}  // namespace tenscope::detail::cpu
