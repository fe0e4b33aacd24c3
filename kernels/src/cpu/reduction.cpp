// Sums, means and maxima over axes.
#include <array>
#include <functional>

#include "cpu/algorithms.hpp"
#include "cpu/cpu_queue.hpp"
#include "cpu/row_combiner.hpp"

namespace tenscope::detail::cpu {
namespace {

// Sums piece by piece in double, because a float stops growing long before a large tensor ends.
double reduce_row(const RowKernels& rows, Reduction reduction, std::span<const float> x) {
  if (reduction == Reduction::max) return rows.reduce(reduction, x);
  constexpr size_t kPiece = 4096;
  double sum = 0;
  for (size_t i = 0; i < x.size(); i += kPiece) {
    sum += rows.reduce(reduction, x.subspan(i, std::min(kPiece, x.size() - i)));
  }
  return sum;
}

constexpr int64_t kMostColumns = 512;

struct Columns {
  const float* first;
  int64_t rows;
  int64_t row_stride;
};

// Reduces each of at most `kMostColumns` columns. Long ones are summed piece by piece, like rows.
void reduce_columns(const RowKernels& kernels, Reduction reduction, const Columns& x, float scale,
                    std::span<float> out) {
  const auto combine = [&](Range rows, float factor) {
    RowCombiner combiner(std::bind_front(kernels.combine, reduction), out);
    for (int64_t i = rows.begin; i < rows.end; ++i) combiner.add(x.first + i * x.row_stride);
    combiner.finish(factor);
  };
  constexpr int64_t kPiece = 256;
  if (reduction == Reduction::max || x.rows <= kPiece) return combine({0, x.rows}, scale);
  std::array<double, kMostColumns> sums{};
  for (int64_t row = 0; row < x.rows; row += kPiece) {
    combine({row, std::min(row + kPiece, x.rows)}, 1.0F);
    for (size_t i = 0; i < out.size(); ++i) sums[i] += out[i];
  }
  for (size_t i = 0; i < out.size(); ++i) out[i] = static_cast<float>(sums[i] * scale);
}

// The input's own order if the reduced axes are neighbours in it, or else one that puts them last.
Order order_for(const ReduceOp& op, const Tensor& x) {
  const Order own = order_of(x);
  Order kept;
  Order reduced;
  int runs = 0;
  for (int i = 0; i < own.rank(); ++i) {
    if (op.reduces(own[i]) && (i == 0 || !op.reduces(own[i - 1]))) ++runs;
    (op.reduces(own[i]) ? reduced : kept).push_back(own[i]);
  }
  for (const int64_t axis : reduced) kept.push_back(axis);
  return runs <= 1 ? own : kept;
}

Kernel build_reduce(const ReduceOp& op, Operands& operands, const Target& target) {
  const RowKernels& rows = target.rows;
  const Order order = order_for(op, operands.inputs[0]);
  operands.require(0, order);

  // In memory the input is now [outer, count, inner].
  const int64_t results = operands.output().shape.elements();
  const int64_t count = operands.inputs[0].elements() / results;
  int64_t inner = 1;
  for (int i = order.rank() - 1; i >= 0 && !op.reduces(order[i]); --i) {
    inner *= operands.output().shape[static_cast<int>(order[i])];
  }
  const Split pieces(inner, 16, divide_up(inner, kMostColumns));

  const float scale = scale_of(op.reduction, count);
  if (constexpr int64_t kShortRow = 1024; inner == 1 && count <= kShortRow) {
    const Split blocks(results, 1, divide_up(results * count, kTaskElements / 4));
    const auto run = [=, &shared = target.simd.shared,
                      reduction = op.reduction](const Launch& launch) {
      for_each_item(launch, blocks.parts(), blocks.largest() * count, [&](int64_t block) {
        shared.reduce_rows(reduction, launch.input(0) + blocks[block].begin * count, count, scale,
                           row_at(launch.output() + blocks[block].begin, blocks[block].size()));
      });
    };
    return {run, order};
  }
  const auto run = [=, &rows, reduction = op.reduction](const Launch& launch) {
    auto* out = launch.output();
    const int64_t items = results / inner * pieces.parts();
    for_each_item(launch, items, count * pieces.largest(), [&](int64_t item) {
      const int64_t outer = item / pieces.parts();
      const Range piece = pieces[item % pieces.parts()];
      const float* x = launch.input(0) + outer * count * inner + piece.begin;
      if (inner == 1) {
        out[outer] = static_cast<float>(reduce_row(rows, reduction, {x, x + count}) * scale);
        return;
      }
      reduce_columns(rows, reduction, {x, count, inner}, scale,
                     row_at(out + outer * inner + piece.begin, piece.size()));
    });
  };
  return {run, order};
}

}  // namespace

void add_reduction(Algorithms& table, std::string_view rows) {
  table.add<ReduceOp>({rows, build_reduce});
}

}  // namespace tenscope::detail::cpu
