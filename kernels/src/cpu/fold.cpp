// Reductions of one axis that give an index, or take any type of number.
#include "cpu/algorithms.hpp"
#include "cpu/element_types.hpp"
#include "integers.hpp"
#include "scalar_math.hpp"

namespace tenscope::detail::cpu {
namespace {

constexpr int64_t kFoldColumns = 256;

// `columns` lines, each of `length` elements `step` apart.
struct FoldLines {
  int64_t length;
  int64_t step;
  int64_t columns;
  int64_t column_step;
};

template <class T, Fold kFold>
T folded(T total, T next) {
  if constexpr (kFold != Fold::sum && kFold != Fold::product) {
    return replaces(kFold, next, total) ? next : total;
  } else if constexpr (std::is_integral_v<T>) {
    return integer_arithmetic(kFold == Fold::sum ? Arithmetic::add : Arithmetic::multiply, total,
                              next);
  } else {
    return kFold == Fold::sum ? total + next : total * next;
  }
}

// All lines advance together, so that the compiler vectorises across them.
template <class T, Fold kFold>
void fold_lines(const void* first, FoldLines lines, void* out) {
  std::array<T, kFoldColumns> totals;
  std::array<T, kFoldColumns> gathered;
  std::array<int32_t, kFoldColumns> places{};
  const auto* x = static_cast<const T*>(first);
  for (int64_t i = 0; i < lines.length; ++i, x += lines.step) {
    const T* next = x;
    if (lines.column_step != 1) {
      for (int64_t c = 0; c < lines.columns; ++c) gathered[c] = x[c * lines.column_step];
      next = gathered.data();
    }
    if (i == 0) std::copy_n(next, lines.columns, totals.begin());
    for (int64_t c = 0; i > 0 && c < lines.columns; ++c) {
      if constexpr (gives_index(kFold)) {
        places[c] = blend(replaces(kFold, next[c], totals[c]), static_cast<int32_t>(i), places[c]);
      }
      totals[c] = folded<T, kFold>(totals[c], next[c]);
    }
  }
  if constexpr (gives_index(kFold)) {
    std::copy_n(places.begin(), lines.columns, static_cast<int64_t*>(out));
  } else {
    std::copy_n(totals.begin(), lines.columns, static_cast<T*>(out));
  }
}

// A long line, by itself. Its best element seldom changes, so the branch is predicted.
template <class T, Fold kFold>
void fold_one_line(const void* first, FoldLines line, void* out) {
  const auto* x = static_cast<const T*>(first);
  T total = x[0];
  int64_t place = 0;
  for (int64_t i = 1; i < line.length; ++i) {
    if constexpr (kFold == Fold::sum || kFold == Fold::product) {
      total = folded<T, kFold>(total, x[i * line.step]);
    } else if (replaces(kFold, x[i * line.step], total)) [[unlikely]] {
      total = x[i * line.step];
      place = i;
    }
  }
  if constexpr (gives_index(kFold)) {
    *static_cast<int64_t*>(out) = place;
  } else {
    *static_cast<T*>(out) = total;
  }
}

auto fold_function(Fold fold, DType dtype, bool one_line) {
  return with_number_of(dtype, [=]<class T>(T) {
    return [=]<size_t... kFold>(std::index_sequence<kFold...>) {
      const std::array functions{one_line ? fold_one_line<T, static_cast<Fold>(kFold)>
                                          : fold_lines<T, static_cast<Fold>(kFold)>...};
      return functions.at(static_cast<size_t>(fold));
    }(std::make_index_sequence<static_cast<size_t>(Fold::last_arg_min) + 1>());
  });
}

Kernel build_fold(const FoldOp& op, Operands& operands, const Target& target) {
  constexpr int64_t kLongLine = 96;
  const DType dtype = operands.inputs[0].dtype();
  const Order order = order_of(operands.inputs[0]);
  operands.require(0, order, dtype);
  // In memory the input is now [outer, length, inner].
  const Shape& shape = operands.inputs[0].shape();
  const int64_t length = shape[op.axis];
  const int64_t inner = dense_strides(shape, order)[op.axis];
  const int64_t results = operands.output().shape.elements();
  if ((op.fold == Fold::min || op.fold == Fold::arg_max) && dtype == DType::f32 && inner == 1 &&
      length >= 8) {
    const Split blocks(results, 1, divide_up(results * length, kTaskElements));
    const auto run = [=, fold = op.fold, &rows = target.simd.shared](const Launch& launch) {
      for_each_item(launch, blocks.parts(), blocks.largest() * length, [&](int64_t block) {
        const auto [begin, end] = blocks[block];
        const float* x = launch.input(0) + begin * length;
        if (fold == Fold::min)
          return rows.smallest_of_rows(x, length, {launch.output() + begin, launch.output() + end});
        auto* places = launch.output<int64_t>();
        rows.places_of_largest(x, length, {places + begin, places + end});
      });
    };
    return {run, order};
  }
  const bool one_line = (inner == 1 && length >= kLongLine) || length > INT32_MAX;
  const int64_t run_length = inner == 1 ? results : inner;
  const Split pieces(run_length, 1, divide_up(run_length, one_line ? 1 : kFoldColumns));
  const auto run = [=, function = fold_function(op.fold, dtype, one_line),
                    in_bytes = size_in_bytes(dtype),
                    out_bytes = size_in_bytes(operands.output().dtype)](const Launch& launch) {
    const int64_t column_step = inner == 1 ? length : 1;
    for_each_item(launch, results / run_length * pieces.parts(), length * pieces.largest(),
                  [&](int64_t item) {
                    const Range piece = pieces[item % pieces.parts()];
                    const int64_t first = item / pieces.parts() * run_length;
                    const int64_t at = first * length + piece.begin * column_step;
                    function(launch.input<std::byte>(0) + at * in_bytes,
                             {length, inner, piece.size(), column_step},
                             launch.output<std::byte>() + (first + piece.begin) * out_bytes);
                  });
  };
  return {.run = run, .order = order, .precision = precision_of(dtype)};
}

}  // namespace

void add_fold(Algorithms& table) { table.add<FoldOp>({"fold", build_fold, Accepts::numbers}); }

}  // namespace tenscope::detail::cpu
