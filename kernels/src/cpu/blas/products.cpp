// The portable baseline: im2col in bounded tiles, OpenBLAS's sgemm, and Eigen for the rest.
#include <cstring>

#include "cpu/algorithms.hpp"
#include "cpu/blas/eigen_rows.hpp"
#include "cpu/blas/grouped.hpp"
#include "cpu/blas/openblas.hpp"

namespace tenscope::detail::cpu {
namespace {

// sgemm packs the weights anew in every call, so tiles are as tall as these bounds allow.
constexpr int64_t kMostTileRows = 1024;

void im2col(const Patches& patches, const float* images, Range rows, float* matrix) {
  const int64_t segments = patches.segments();
  const int64_t length = patches.segment_length();
  patches.for_each_segment(images, rows, [&](int64_t row, int64_t segment, const float* first) {
    float* out = matrix + (row * segments + segment) * length;
    if (first != nullptr) {
      std::memcpy(out, first, length * sizeof(float));
    } else {
      std::fill_n(out, length, 0.0F);
    }
  });
}

class BlasProduct {
 public:
  BlasProduct(const Product& product, bool weight_is_row_major, int threads)
      : product_(product),
        weight_is_row_major_(weight_is_row_major),
        rows_(split_rows(product, threads)),
        columns_(product.columns, 16, divide_up(threads, product.batches * rows_.parts())) {
    if (product.patches) matrix_ = scratch_.add<float>(rows_.largest() * product.depth, threads);
  }

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const Launch& launch) const {
    const OpenBlas::SingleThreaded single(OpenBlas::get());
    const int64_t tiles = rows_.parts() * columns_.parts();
    parallel_for(launch, product_.batches * tiles, [&](int64_t task, int worker) {
      run_tile(launch, task / tiles, rows_[task % tiles / columns_.parts()],
               columns_[task % columns_.parts()], worker);
    });
  }

 private:
  // Threads divide the longer side, so that what each of them must pack whole is the smaller one.
  static Split split_rows(const Product& product, int threads) {
    const int64_t bound = product.patches ? kMostTileElements / product.depth : kMostTileRows;
    int64_t parts = divide_up(product.rows, std::clamp<int64_t>(bound, 1, kMostTileRows));
    if (parts > 1 || product.rows > product.columns) parts = round_up(parts, threads);
    return {product.rows, 1, parts};
  }

  void run_tile(const Launch& launch, int64_t batch, Range rows, Range columns, int worker) const {
    const Product& p = product_;
    const int64_t first_row = batch * p.rows + rows.begin;
    const float* x = launch.input(ProductOp::kX);
    if (p.patches) im2col(*p.patches, x, rows, matrix_.in(launch, worker));
    const MatrixView a{p.patches ? matrix_.in(launch, worker) : x + first_row * p.depth, p.depth};
    const float* weight = launch.input(ProductOp::kWeight) + batch * p.columns * p.depth;
    const MatrixView b = weight_is_row_major_
                             ? MatrixView{weight + columns.begin * p.depth, p.depth, true}
                             : MatrixView{weight + columns.begin, p.columns};
    const int64_t corner = first_row * p.columns + columns.begin;
    OpenBlas::get().multiply(
        {rows.size(), columns.size(), p.depth, a, b, launch.output() + corner, p.columns});
    for (int64_t row = 0; row < rows.size(); ++row) finish_row(launch, p, first_row + row, columns);
  }

  Product product_;
  bool weight_is_row_major_;
  Split rows_;
  Split columns_;
  ScratchLayout scratch_;
  ScratchLayout::Array<float> matrix_;
};

template <class Kind>
Kernel build_sgemm(const Kind& op, Operands& operands, const Target& target) {
  const Product product = as_product(op, operands);
  OpenBlas::require_indexable(std::max(product.depth, product.columns));
  const bool by_columns = operands.inputs[ProductOp::kWeight].transpose(-1, -2).is_contiguous();
  if (!by_columns) operands.require_row_major(ProductOp::kWeight);
  const BlasProduct run(product, !by_columns, target.threads);
  return {run, product.order, run.scratch_bytes()};
}

// With a single token the stride can be anything, but BLAS insists on at least a row.
int64_t leading(const AttentionLayout::Strides& strides, int64_t row) {
  return std::max(strides.token(), row);
}

Kernel build_sgemm_attention(const AttentionOp& op, Operands& operands, const Target& target) {
  const AttentionLayout at(op, operands);
  OpenBlas::require_indexable(
      std::max({at.keys, at.q.token(), at.k.token(), at.v.token(), at.out.token()}));
  const Split queries(at.queries, 1,
                      std::max(divide_up(at.queries * at.keys, kMostTileElements),
                               divide_up(target.threads, at.heads_in_all)));
  ScratchLayout scratch;
  const auto tile = scratch.add<float>(queries.largest() * at.keys, target.threads);

  const auto run = [=, &blas = OpenBlas::get()](const Launch& launch) {
    const OpenBlas::SingleThreaded single(blas);
    parallel_for(launch, at.heads_in_all * queries.parts(), [&](int64_t task, int worker) {
      const int64_t head = task / queries.parts();
      const Range rows = queries[task % queries.parts()];
      float* scores = tile.in(launch, worker);
      const MatrixView q{launch.input(0) + at.q.offset(head, rows.begin), leading(at.q, at.depth)};
      const MatrixView k{launch.input(1) + at.k.offset(head), leading(at.k, at.depth), true};
      const MatrixView v{launch.input(2) + at.v.offset(head), leading(at.v, at.value_depth)};
      blas.multiply({rows.size(), at.keys, at.depth, q, k, scores, at.keys});
      for (int64_t query = rows.begin; query < rows.end; ++query) {
        float* row = scores + (query - rows.begin) * at.keys;
        eigen_rows().softmax(row, at.terms(launch, head, query), row_at(row, at.keys));
      }
      blas.multiply({rows.size(),
                     at.value_depth,
                     at.keys,
                     {scores, at.keys},
                     v,
                     launch.output() + at.out.offset(head, rows.begin),
                     at.out.token()});
    });
  };
  return {run, at.order, scratch.bytes()};
}

}  // namespace

void add_blas_products(Algorithms& table) {
  using enum Accepts;
  table.add<LinearOp>({"sgemm", build_sgemm});
  table.add<MatmulOp>({"sgemm", build_sgemm});
  table.add<Conv2dOp>({"sgemm", build_sgemm, floats, is_one_product});
  table.add<Conv2dOp>({"im2col_sgemm", build_sgemm, floats, needs_patches});
  table.add<AttentionOp>(
      {"sgemm_attention", build_sgemm_attention, Accepts::floats, is_float_attention});
}

}  // namespace tenscope::detail::cpu
