// Pooling and reductions.
#include <array>
#include <functional>

#include "cpu/algorithms.hpp"
#include "cpu/cpu_queue.hpp"
#include "tenscope/detail/ops/reduction.hpp"

namespace tenscope::detail::cpu {
namespace {

// Reduces any number of rows into one, a group at a time, by `combine(rows, scale, out)`.
template <class T, class Combine>
class RowCombiner {
 public:
  RowCombiner(Combine combine, std::span<T> out) : combine_(combine), out_(out) {}

  void add(const T* row) {
    if (count_ == rows_.size()) {
      finish(1.0F);
      rows_[0] = out_.data();
      count_ = 1;
    }
    rows_[count_++] = row;
  }

  void finish(float scale) {
    combine_(std::span<const T* const>(rows_.data(), count_), scale, out_);
  }

 private:
  Combine combine_;
  std::span<T> out_;
  std::array<const T*, 64> rows_;
  size_t count_ = 0;
};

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

float scale_of(Reduction reduction, int64_t count) {
  return reduction == Reduction::mean ? 1 / static_cast<float>(count) : 1.0F;
}

template <class T, class Combine>
Kernel pool_kernel(const Pool2dOp& op, Operands& operands, Combine combine) {
  operands.require(0, channels_last(), operands.output().dtype);
  const auto run = [op, combine, in = operands.inputs[0].shape(),
                    out = operands.output().shape](const Launch& launch) {
    const int64_t channels = in[1];
    const int64_t window = op.window.height * op.window.width;
    for_each_item(launch, out[0] * out[2], out[3] * channels * window, [&](int64_t line) {
      const T* image = launch.input<T>(0) + line / out[2] * in[2] * in[3] * channels;
      T* result = launch.output<T>() + line * out[3] * channels;
      const int64_t top = line % out[2] * op.stride.height - op.padding.height;
      const Range ys{std::max<int64_t>(top, 0), std::min(top + op.window.height, in[2])};
      for (int64_t column = 0; column < out[3]; ++column) {
        const int64_t left = column * op.stride.width - op.padding.width;
        const Range xs{std::max<int64_t>(left, 0), std::min(left + op.window.width, in[3])};
        RowCombiner combiner(combine, std::span(result + column * channels, channels));
        for (int64_t y = ys.begin; y < ys.end; ++y) {
          for (int64_t x = xs.begin; x < xs.end; ++x)
            combiner.add(image + (y * in[3] + x) * channels);
        }
        combiner.finish(scale_of(op.reduction, window));
      }
    });
  };
  return {run, channels_last()};
}

Kernel build_pool(const Pool2dOp& op, Operands& operands, const Target& target) {
  return pool_kernel<float>(op, operands, std::bind_front(target.rows.combine, op.reduction));
}

Kernel build_byte_pool(const Pool2dOp& op, Operands& operands, const Target& target) {
  return pool_kernel<uint8_t>(
      op, operands,
      [&int8 = target.int8](auto rows, float /*scale*/, auto out) { int8.maximum(rows, out); });
}

bool is_byte_maximum(const Pool2dOp& op, const Operands& operands, const Target& /*target*/) {
  return op.reduction == Reduction::max && operands.output().dtype == DType::u8;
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
  table.add<Pool2dOp>({rows, build_pool});
  table.add<Pool2dOp>({"simd", build_byte_pool, Accepts::numbers, is_byte_maximum});
  table.add<ReduceOp>({rows, build_reduce});
}

}  // namespace tenscope::detail::cpu
