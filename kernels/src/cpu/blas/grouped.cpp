#include "cpu/blas/grouped.hpp"

#include "cpu/blas/eigen_rows.hpp"
#include "cpu/blas/openblas.hpp"

namespace tenscope::detail::cpu {
namespace {

// Calls `visit(row - rows.begin, tap, pixel)` for each tap of each window; null is padding.
template <class Visit>
void for_each_tap(const Patches& patches, const float* images, Range rows, Visit visit) {
  const int64_t pixels = patches.segment_length() / patches.channels;
  patches.for_each_segment(images, rows, [&](int64_t row, int64_t segment, const float* first) {
    for (int64_t i = 0; i < pixels; ++i) {
      visit(row, segment * pixels + i, first != nullptr ? first + i * patches.channels : nullptr);
    }
  });
}

// A product one column wide would waste sgemm, so each tap scales a whole pixel instead.
Kernel build_depthwise_rows(const Conv2dOp& op, Operands& operands, const Target& /*target*/) {
  const Patches patches = patches_of(op, operands);
  const Product p = as_product(op, operands);
  operands.require(ProductOp::kWeight, {1, 0});
  const auto run = [=](const Launch& launch) {
    for_each_item(launch, p.rows, p.columns * p.depth, [&](int64_t row) {
      float* out = launch.output() + row * p.columns;
      std::fill_n(out, p.columns, 0.0F);
      const auto add = [&](int64_t /*row*/, int64_t tap, const float* pixel) {
        if (pixel == nullptr) return;
        const float* weights = launch.input(ProductOp::kWeight) + tap * p.columns;
        for (int64_t c = 0; c < p.columns; ++c) out[c] += pixel[c] * weights[c];
      };
      for_each_tap(patches, launch.input(ProductOp::kX), {row, row + 1}, add);
      finish_row(launch, p, row, {0, p.columns});
    });
  };
  return {run, p.order};
}

// A row of the matrix holds each group's patch in turn.
void grouped_im2col(const Patches& patches, const float* images, Range rows, float* matrix) {
  const int64_t groups = patches.options.groups;
  const int64_t channels = patches.channels / groups;
  const int64_t depth = patches.window.height * patches.window.width * channels;
  for_each_tap(patches, images, rows, [&](int64_t row, int64_t tap, const float* pixel) {
    float* out = matrix + row * groups * depth + tap * channels;
    for (int64_t group = 0; group < groups; ++group, out += depth) {
      for (int64_t c = 0; c < channels; ++c) {
        out[c] = pixel != nullptr ? pixel[group * channels + c] : 0;
      }
    }
  });
}

Kernel build_grouped_sgemm(const Conv2dOp& op, Operands& operands, const Target& target) {
  const Patches patches = patches_of(op, operands);
  const Product p = as_product(op, operands);
  const int threads = target.threads;
  const int64_t groups = patches.options.groups;
  const int64_t row_size = groups * p.depth;
  OpenBlas::require_indexable(std::max(row_size, p.columns));
  operands.require_row_major(ProductOp::kWeight);
  const int64_t most_rows = std::max<int64_t>(1, kMostTileElements / row_size);
  const Split tiles(p.rows, 1, round_up(divide_up(p.rows, most_rows), threads));
  ScratchLayout scratch;
  const auto matrices = scratch.add<float>(tiles.largest() * row_size, threads);

  const auto run = [=, width = p.columns / groups](const Launch& launch) {
    const OpenBlas::SingleThreaded single(OpenBlas::get());
    parallel_for(launch, tiles.parts(), [&](int64_t task, int worker) {
      const Range rows = tiles[task];
      float* matrix = matrices.in(launch, worker);
      float* out = launch.output() + rows.begin * p.columns;
      grouped_im2col(patches, launch.input(ProductOp::kX), rows, matrix);
      for (int64_t group = 0; group < groups; ++group) {
        const MatrixView a{matrix + group * p.depth, row_size};
        const MatrixView b{launch.input(ProductOp::kWeight) + group * width * p.depth, p.depth,
                           true};
        OpenBlas::get().multiply(
            {rows.size(), width, p.depth, a, b, out + group * width, p.columns});
      }
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        finish_row(launch, p, row, {0, p.columns});
      }
    });
  };
  return {run, p.order, scratch.bytes()};
}

}  // namespace

void finish_row(const Launch& launch, const Product& product, int64_t row, Range columns) {
  const RowKernels& kernels = eigen_rows();
  const int64_t offset = row * product.columns + columns.begin;
  const auto out = row_at(launch.output() + offset, columns.size());
  if (const float* bias = launch.input(ProductOp::kBias)) {
    kernels.arithmetic(Arithmetic::add, {out.data()}, {bias + columns.begin}, out);
  }
  if (const float* residual = launch.input(ProductOp::kResidual)) {
    kernels.arithmetic(Arithmetic::add, {out.data()}, {residual + offset}, out);
  }
  if (product.activation != Activation::none) kernels.activate(product.activation, out.data(), out);
}

void add_blas_grouped(Algorithms& table) {
  table.add<Conv2dOp>({"depthwise_rows", build_depthwise_rows, Accepts::floats, is_depthwise});
  table.add<Conv2dOp>({"grouped_sgemm", build_grouped_sgemm, Accepts::floats, has_groups});
}

}  // namespace tenscope::detail::cpu
