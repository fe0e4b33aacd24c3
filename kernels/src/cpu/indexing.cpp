// Gather, scatter, cumsum and topk: each sees a row-major tensor as [outer, axis, inner].
#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "cpu/algorithms.hpp"
#include "cpu/cpu_queue.hpp"
#include "cpu/element_types.hpp"
#include "integers.hpp"
#include "tenscope/detail/ops/indexing.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail::cpu {
namespace {

struct AroundAxis {
  AroundAxis(const Shape& shape, int axis)
      : outer(sub_shape(shape, 0, axis).elements()),
        size(shape[axis]),
        inner(sub_shape(shape, axis + 1, shape.rank()).elements()) {}
  int64_t outer;
  int64_t size;
  int64_t inner;
};

template <class Index, class T>
void gather_rows(const Launch& launch, const AroundAxis& table, int64_t count) {
  const auto* indices = launch.input<Index>(1);
  // Without a branch, so that it vectorises: either difference is negative for an index outside.
  using Bits = std::make_unsigned_t<Index>;
  const auto entries =
      static_cast<Bits>(std::min<int64_t>(table.size, std::numeric_limits<Index>::max()));
  Bits signs = 0;
  for (const Index index : std::span(indices, count))
    signs |= (entries + static_cast<Bits>(index)) | (entries - 1 - static_cast<Bits>(index));
  for (const int64_t index : std::span(indices, static_cast<Index>(signs) < 0 ? count : 0)) {
    if (index >= -table.size && index < table.size) continue;
    throw InvalidInput(
        fmt::format("gather: index {} is outside a table of {} entries", index, table.size));
  }
  const Split pieces(count, 1, divide_up(count * table.inner, kTaskElements));
  for_each_item(
      launch, table.outer * pieces.parts(), pieces.largest() * table.inner, [&](int64_t item) {
        const auto [outer, size, inner] = table;
        const int64_t block = pieces.parts() == 1 ? item : item / pieces.parts();
        const Range piece = pieces.parts() == 1 ? Range{0, count} : pieces[item % pieces.parts()];
        const T* from = launch.input<T>(0) + block * size * inner;
        T* to = launch.output<T>() + block * count * inner;
        const auto row = [indices, rows = size](int64_t i) -> int64_t {
          return indices[i] + (indices[i] < 0 ? rows : 0);
        };
        if (inner == 1) {
          for (int64_t i = piece.begin; i < piece.end; ++i) to[i] = from[row(i)];
          return;
        }
        for (int64_t i = piece.begin; i < piece.end; ++i)
          std::copy_n(from + row(i) * inner, inner, to + i * inner);
      });
}

// In order, so that rows which are named twice give the same result each time.
template <class T>
void scatter_rows(const Launch& launch, const Shape& table, int64_t count,
                  std::optional<Arithmetic> combine, const RowKernels& rows) {
  const int64_t width = table[1];
  T* out = launch.output<T>();
  if (launch.input<T>(0) != out) std::copy_n(launch.input<T>(0), table.elements(), out);
  const T* update = launch.input<T>(2);
  for (const int64_t index : std::span(launch.input<int64_t>(1), count)) {
    T* row = out + index * width;
    if (!combine && width == 1) {
      *row = *update;
    } else if (!combine) {
      std::copy_n(update, width, row);
    } else if constexpr (std::is_integral_v<T>) {
      for (int64_t i = 0; i < width; ++i) row[i] = integer_arithmetic(*combine, row[i], update[i]);
    } else if (width == 1 && *combine == Arithmetic::add) {
      *row += *update;
    } else {
      rows.arithmetic(*combine, {row}, {update}, row_at(row, width));
    }
    update += width;
  }
}

// Floats are totalled in double, so that a long axis gathers no error. Integers wrap.
template <class T>
void accumulate(const Launch& launch, const AroundAxis& x) {
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;
  for_each_item(launch, x.outer * x.inner, x.size, [&](int64_t line) {
    int64_t at = line / x.inner * x.size * x.inner + line % x.inner;
    Total total = 0;
    for (int64_t i = 0; i < x.size; ++i, at += x.inner) {
      total += static_cast<Total>(launch.input<T>(0)[at]);
      launch.output<T>()[at] = static_cast<T>(total);
    }
  });
}

// The same for floats whose lines lie side by side, which advance together.
void accumulate_columns(const Launch& launch, const AroundAxis& x, const SharedRows& rows) {
  constexpr int64_t kMostTotals = 1024;
  const Split pieces(x.inner, 16, divide_up(x.inner, kMostTotals));
  for_each_item(launch, x.outer * pieces.parts(), x.size * pieces.largest(), [&](int64_t item) {
    const Range piece = pieces[item % pieces.parts()];
    std::array<double, kMostTotals> room;
    const std::span<double> totals(room.data(), piece.size());
    std::ranges::fill(totals, 0);
    int64_t at = item / pieces.parts() * x.size * x.inner + piece.begin;
    for (int64_t i = 0; i < x.size; ++i, at += x.inner)
      rows.accumulate(launch.input(0) + at, totals, launch.output() + at);
  });
}

Kernel build_gather(const GatherOp& op, Operands& operands, const Target& /*target*/) {
  for (size_t i = 0; i < 2; ++i) operands.require_row_major(i, operands.inputs[i].dtype());
  const AroundAxis table(operands.inputs[0].shape(), op.axis);
  const auto function = with_bits_of(operands.output().dtype, [&]<class T>(T) {
    return operands.inputs[1].dtype() == DType::i32 ? gather_rows<int32_t, T>
                                                    : gather_rows<int64_t, T>;
  });
  const auto run = [=, count = operands.inputs[1].elements()](const Launch& launch) {
    function(launch, table, count);
  };
  return {run, row_major(operands.output().shape.rank())};
}

Kernel build_scatter(const ScatterOp& op, Operands& operands, const Target& target) {
  const auto [dtype, shape] = operands.output();
  for (size_t i = 0; i < 3; ++i) operands.require_row_major(i, i == 1 ? DType::i64 : dtype);
  const auto run = [function = with_number_of(dtype, []<class T>(T) { return &scatter_rows<T>; }),
                    table = shape, count = operands.inputs[1].elements(), combine = op.combine,
                    &rows = target.rows](const Launch& launch) {
    function(launch, table, count, combine, rows);
  };
  return {.run = run, .order = row_major(2), .may_overwrite = 0};
}

Kernel build_cumsum(const CumulativeSumOp& op, Operands& operands, const Target& target) {
  const auto [dtype, shape] = operands.output();
  operands.require_row_major(0, dtype);
  const AroundAxis x(shape, op.axis);
  const auto run = [function = with_number_of(dtype, []<class T>(T) { return &accumulate<T>; }), x,
                    by_columns = dtype == DType::f32 && x.inner >= 8,
                    &rows = target.simd.shared](const Launch& launch) {
    by_columns ? accumulate_columns(launch, x, rows) : function(launch, x);
  };
  return {.run = run, .order = row_major(shape.rank()), .may_overwrite = 0};
}

// Whether `a` is larger, where NaN is larger than any number.
template <class T>
bool exceeds(T a, T b) {
  return a > b || (std::isnan(a) && !std::isnan(b));
}

template <class T>
void select_best(const Launch& launch, const AroundAxis& x, int64_t k, bool largest,
                 ScratchLayout::Array<int64_t> orders) {
  const Split lines(x.outer * x.inner, 1, divide_up(x.outer * x.size * x.inner, kTaskElements));
  parallel_for(launch, lines.parts(), [&](int64_t task, int worker) {
    int64_t* order = orders.in(launch, worker);
    for (int64_t line = lines[task].begin; line < lines[task].end; ++line) {
      const T* in = launch.input<T>(0) + line / x.inner * x.size * x.inner + line % x.inner;
      const auto ranks_before = [&](int64_t i, int64_t j) {
        const T a = in[(largest ? i : j) * x.inner];
        const T b = in[(largest ? j : i) * x.inner];
        return exceeds(a, b) || (!exceeds(b, a) && i < j);
      };
      std::iota(order, order + x.size, 0);
      std::partial_sort(order, order + k, order + x.size, ranks_before);
      int64_t at = line / x.inner * k * x.inner + line % x.inner;
      for (int64_t rank = 0; rank < k; ++rank, at += x.inner) {
        launch.output<T>(0)[at] = in[order[rank] * x.inner];
        launch.output<int64_t>(1)[at] = order[rank];
      }
    }
  });
}

Kernel build_topk(const OpWith<TopKOptions>& op, Operands& operands, const Target& target) {
  const auto [dtype, shape] = operands.output();
  operands.require_row_major(0, dtype);
  const AroundAxis x(operands.inputs[0].shape(), op.options.axis);
  ScratchLayout scratch;
  const auto run = [function = with_number_of(dtype, []<class T>(T) { return &select_best<T>; }), x,
                    k = shape[op.options.axis], largest = op.options.largest,
                    orders = scratch.add<int64_t>(x.size, target.threads)](const Launch& launch) {
    function(launch, x, k, largest, orders);
  };
  return {run, row_major(shape.rank()), scratch.bytes()};
}

}  // namespace

void add_indexing(Algorithms& table) {
  table.add<GatherOp>({"gather", build_gather, Accepts::anything});
  table.add<ScatterOp>({"scatter", build_scatter, Accepts::numbers});
  table.add<CumulativeSumOp>({"scalar", build_cumsum, Accepts::numbers});
  table.add<OpWith<TopKOptions>>({"partial_sort", build_topk, Accepts::numbers});
}

}  // namespace tenscope::detail::cpu
