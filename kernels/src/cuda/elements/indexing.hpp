// Kernels for any element type. An item is one element of a dense result, unless it says otherwise.
#pragma once

#include "cuda/elements/index.hpp"
#include "integers.hpp"
#include "scalar_math.hpp"

namespace tenscope::detail::cuda {

/// The walk is over the operands.
struct IntegerMap {
  Arithmetic arithmetic = Arithmetic::add;
  Walk walk;
  Destination out;
  Source in[2];

  constexpr int64_t items() const { return walk.items; }
};

/// The walk is over the operands.
struct Compare {
  bool if_less = false;
  bool if_equal = false;
  Walk walk;
  Destination out;
  Source in[2];

  constexpr int64_t items() const { return walk.items; }
};

/// The walk is over the condition and the two values.
struct Select {
  Walk walk;
  Destination out;
  Source in[3];

  constexpr int64_t items() const { return walk.items; }
};

/// From a table [outer, entries, inner] and indices [count] to [outer, count, inner]. An index
/// outside the table reads nothing, and gives NaN, or 0 in a type that has none.
struct Gather {
  int64_t elements = 0;
  int64_t entries = 0;
  Divisor count, inner;
  Destination out;
  Source in[2];

  constexpr int64_t items() const { return elements; }
};

struct Fill {
  int64_t elements = 0;
  double value = 0;
  Destination out;

  constexpr int64_t items() const { return elements; }
};

/// Both tensors are [outer, length, inner], and an item is one line along the middle axis.
struct CumulativeSum {
  int64_t lines = 0;
  int64_t length = 0;
  Divisor inner;
  Destination out;
  Source in[1];

  constexpr int64_t items() const { return lines; }
};

/// Topk from [outer, length, inner] to [outer, k, inner]. An item is an element of the input, and
/// counts those of its line that rank before it. Most reach `k` early and stop.
struct SelectBest {
  int64_t elements = 0;
  int64_t k = 0;
  bool largest = true;
  Divisor length, inner;
  Destination values;
  int64_t* indices = nullptr;
  Source in;

  constexpr int64_t items() const { return elements; }
};

/// From [outer, length, inner] to [outer, 1, inner].
struct FoldLine {
  Fold fold = Fold::sum;
  int64_t lines = 0;
  int64_t length = 0;
  Divisor inner;
  Destination out;
  Source in[1];

  constexpr int64_t items() const { return lines; }
};

/// Changes rows of `out`, which holds the table already. An item is an element of the updates. If
/// they are combined it is a whole column of them, since two may meet.
struct Scatter {
  bool combines = false;
  Arithmetic arithmetic = Arithmetic::add;
  int64_t count = 0;
  Divisor width;
  Destination out;
  Source in[3];

  constexpr int64_t items() const { return (combines ? 1 : count) * width.value(); }
};

using IndexingKernels = KernelList<IntegerMap, Compare, Select, Gather, Fill, CumulativeSum,
                                   SelectBest, FoldLine, Scatter>;

#ifdef __CUDACC__

/// Both tensors are floating, or both have one other type.
TENSCOPE_DEVICE void move_element(Source in, int64_t from, Destination out, int64_t to) {
  if (!is_floating(out.dtype)) return store_integer(out, to, load_integer(in, from));
  store(General(), out, to, {keeping_masks_finite(load_one(General(), in, from), out.dtype)});
}

TENSCOPE_DEVICE void run(const IntegerMap& map, General, int64_t item) {
  const auto at = map.walk.offsets(item);
  store_integer(map.out, item,
                integer_arithmetic(map.arithmetic, load_integer(map.in[0], at.of[0]),
                                   load_integer(map.in[1], at.of[1])));
}

TENSCOPE_DEVICE void run(const Compare& compare, General form, int64_t item) {
  const auto holds = [&](auto a, auto b) {
    return (compare.if_less && a < b) || (compare.if_equal && a == b) ? 1 : 0;
  };
  const auto& [a, b] = compare.in;
  const auto at = compare.walk.offsets(item);
  store_integer(compare.out, item,
                is_floating(a.dtype)
                    ? holds(load_one(form, a, at.of[0]), load_one(form, b, at.of[1]))
                    : holds(load_integer(a, at.of[0]), load_integer(b, at.of[1])));
}

TENSCOPE_DEVICE void run(const Select& select, General, int64_t item) {
  const auto at = select.walk.offsets(item);
  const bool holds = load_integer(select.in[0], at.of[0]) != 0;
  move_element(holds ? select.in[1] : select.in[2], holds ? at.of[1] : at.of[2], select.out, item);
}

TENSCOPE_DEVICE void run(const Gather& gather, General form, int64_t item) {
  int64_t outer = item;
  const int64_t within = gather.inner.split(outer);
  int64_t index = load_integer(gather.in[1], gather.count.split(outer));
  if (index < 0) index += gather.entries;
  if (index >= 0 && index < gather.entries) {
    const int64_t from = (outer * gather.entries + index) * gather.inner.value() + within;
    move_element(gather.in[0], from, gather.out, item);
  } else if (is_floating(gather.out.dtype)) {
    store(form, gather.out, item, {NAN});
  } else {
    store_integer(gather.out, item, 0);
  }
}

TENSCOPE_DEVICE void run(const Fill& fill, General form, int64_t item) {
  const DType dtype = fill.out.dtype;
  const auto value = static_cast<float>(fill.value);
  if (is_floating(dtype)) return store(form, fill.out, item, {keeping_masks_finite(value, dtype)});
  const bool is_whole = is_integer(dtype) && fabs(fill.value) < 0x1p63;
  store_integer(fill.out, item,
                is_whole ? static_cast<int64_t>(fill.value) : to_integer(value, dtype));
}

TENSCOPE_DEVICE void run(const CumulativeSum& sum, General form, int64_t item) {
  int64_t at = sum.inner.split(item);
  at += item * sum.length * sum.inner.value();
  double total = 0;
  int64_t whole = 0;
  for (int64_t i = 0; i < sum.length; ++i, at += sum.inner.value()) {
    if (is_floating(sum.out.dtype)) {
      total += load_one(form, sum.in[0], at);
      store(form, sum.out, at, {static_cast<float>(total)});
    } else {
      whole = integer_arithmetic(Arithmetic::add, whole, load_integer(sum.in[0], at));
      store_integer(sum.out, at, whole);
    }
  }
}

TENSCOPE_DEVICE void run(const SelectBest& best, General form, int64_t item) {
  // Whether the element at `i` is strictly better than that at `j`. NaN is the largest.
  const auto exceeds = [&](int64_t i, int64_t j) {
    const int64_t high = best.largest ? i : j;
    const int64_t low = best.largest ? j : i;
    if (!is_floating(best.in.dtype))
      return load_integer(best.in, high) > load_integer(best.in, low);
    const float a = load_one(form, best.in, high);
    const float b = load_one(form, best.in, low);
    return a > b || (isnan(a) && !isnan(b));
  };
  const int64_t length = best.length.value();
  const int64_t inner = best.inner.value();
  int64_t outer = item;
  const int64_t within = best.inner.split(outer);
  const int64_t own = best.length.split(outer);
  int64_t rank = 0;
  // Outwards from its own place, so that a sorted line is no worse than any other.
  for (int64_t distance = 1; distance < length && rank < best.k; ++distance) {
    if (own >= distance && !exceeds(item, item - distance * inner)) ++rank;
    if (own + distance < length && exceeds(item + distance * inner, item)) ++rank;
  }
  if (rank >= best.k) return;
  const int64_t at = (outer * best.k + rank) * inner + within;
  move_element(best.in, item, best.values, at);
  best.indices[at] = own;
}

TENSCOPE_DEVICE void run(const FoldLine& line, General form, int64_t item) {
  int64_t outer = item;
  const int64_t within = line.inner.split(outer);
  const int64_t first = outer * line.length * line.inner.value() + within;
  const Arithmetic arithmetic = line.fold == Fold::sum ? Arithmetic::add : Arithmetic::multiply;
  int64_t place = 0;
  const auto fold = [&](auto element, auto combine) {
    auto total = element(first);
#pragma unroll 1
    for (int64_t i = 1; i < line.length; ++i) {
      const auto next = element(first + i * line.inner.value());
      if (line.fold == Fold::sum || line.fold == Fold::product) {
        total = combine(total, next);
      } else if (replaces(line.fold, next, total)) {
        total = next;
        place = i;
      }
    }
    return total;
  };
  if (is_floating(line.in[0].dtype)) {
    const float total =
        fold([&](int64_t at) { return load_one(form, line.in[0], at); },
             [&](float a, float b) { return line.fold == Fold::sum ? a + b : a * b; });
    if (!gives_index(line.fold)) return store(form, line.out, item, {total});
  } else {
    const int64_t total =
        fold([&](int64_t at) { return load_integer(line.in[0], at); },
             [&](int64_t a, int64_t b) { return integer_arithmetic(arithmetic, a, b); });
    if (!gives_index(line.fold)) return store_integer(line.out, item, total);
  }
  store_integer(line.out, item, place);
}

TENSCOPE_DEVICE void run(const Scatter& scatter, General form, int64_t item) {
  const Source& updates = scatter.in[2];
  const Source table{scatter.out.data, scatter.out.dtype};
  int64_t row = item;
  const int64_t column = scatter.width.split(row);
  const auto target = [&] {
    return load_integer(scatter.in[1], row) * scatter.width.value() + column;
  };
  if (!scatter.combines) return move_element(updates, item, scatter.out, target());
#pragma unroll 1
  for (; row < scatter.count; ++row, item += scatter.width.value()) {
    const int64_t at = target();
    if (is_floating(table.dtype)) {
      store(form, scatter.out, at,
            {float_arithmetic(scatter.arithmetic, load_one(form, table, at),
                              load_one(form, updates, item))});
    } else {
      store_integer(scatter.out, at,
                    integer_arithmetic(scatter.arithmetic, load_integer(table, at),
                                       load_integer(updates, item)));
    }
  }
}

#endif

}  // namespace tenscope::detail::cuda
