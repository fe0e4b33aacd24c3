// Kernels for any element type. An item is one element of a dense result, unless it says otherwise.
#pragma once

#include "cuda/elements/functions.hpp"
#include "cuda/elements/index.hpp"
#include "integers.hpp"

namespace tenscope::detail::cuda {

/// Both tensors are floating, or both have one other type.
TENSCOPE_ANYWHERE void move_element(Source in, int64_t from, Destination out, int64_t to) {
  if (!is_floating(out.dtype)) return store_integer(out, to, load_integer(in, from));
  store(out, to, splat<1>(keeping_masks_finite(load<1>(in, from)[0], out.dtype)));
}

/// The walk is over the operands.
struct IntegerMap {
  Arithmetic arithmetic = Arithmetic::add;
  Walk walk;
  Destination out;
  Source in[2];

  TENSCOPE_ANYWHERE int64_t items() const { return walk.items; }
  TENSCOPE_ANYWHERE void operator()(int64_t item) const {
    const Walk::Offsets at = walk.offsets(item);
    store_integer(out, item,
                  integer_arithmetic(arithmetic, load_integer(in[0], at.of[0]),
                                     load_integer(in[1], at.of[1])));
  }
};

/// The walk is over the operands.
struct Compare {
  bool if_less = false;
  bool if_equal = false;
  Walk walk;
  Destination out;
  Source in[2];

  TENSCOPE_ANYWHERE int64_t items() const { return walk.items; }
  TENSCOPE_ANYWHERE void operator()(int64_t item) const {
    const Walk::Offsets at = walk.offsets(item);
    store_integer(out, item,
                  is_floating(in[0].dtype)
                      ? holds(load<1>(in[0], at.of[0])[0], load<1>(in[1], at.of[1])[0])
                      : holds(load_integer(in[0], at.of[0]), load_integer(in[1], at.of[1])));
  }

  template <class T>
  TENSCOPE_ANYWHERE int64_t holds(T a, T b) const {
    return (if_less && a < b) || (if_equal && a == b) ? 1 : 0;
  }
};

/// The walk is over the condition and the two values.
struct Select {
  Walk walk;
  Destination out;
  Source in[3];

  TENSCOPE_ANYWHERE int64_t items() const { return walk.items; }
  TENSCOPE_ANYWHERE void operator()(int64_t item) const {
    const Walk::Offsets at = walk.offsets(item);
    const bool holds = load_integer(in[0], at.of[0]) != 0;
    move_element(holds ? in[1] : in[2], holds ? at.of[1] : at.of[2], out, item);
  }
};

/// From a table [outer, entries, inner] and indices [count] to [outer, count, inner]. An index
/// outside the table reads nothing, and gives NaN, or 0 in a type that has none.
struct Gather {
  int64_t elements = 0;
  int64_t entries = 0;
  Divisor count, inner;
  Destination out;
  Source in[2];

  TENSCOPE_ANYWHERE int64_t items() const { return elements; }
  TENSCOPE_ANYWHERE void operator()(int64_t item) const {
    int64_t outer = item;
    const int64_t within = inner.split(outer);
    int64_t index = load_integer(in[1], count.split(outer));
    if (index < 0) index += entries;
    if (index >= 0 && index < entries) {
      move_element(in[0], (outer * entries + index) * inner.value() + within, out, item);
    } else if (is_floating(out.dtype)) {
      store(out, item, splat<1>(NAN));
    } else {
      store_integer(out, item, 0);
    }
  }
};

struct Fill {
  int64_t elements = 0;
  double value = 0;
  Destination out;

  TENSCOPE_ANYWHERE int64_t items() const { return elements; }
  TENSCOPE_ANYWHERE void operator()(int64_t item) const {
    if (!is_floating(out.dtype)) {
      const bool is_whole = is_integer(out.dtype) && fabs(value) < 0x1p63;
      return store_integer(out, item,
                           is_whole ? static_cast<int64_t>(value)
                                    : to_integer(static_cast<float>(value), out.dtype));
    }
    store(out, item, splat<1>(keeping_masks_finite(static_cast<float>(value), out.dtype)));
  }
};

/// Both tensors are [outer, length, inner], and an item is one line along the middle axis.
struct CumulativeSum {
  int64_t lines = 0;
  int64_t length = 0;
  Divisor inner;
  Destination out;
  Source in[1];

  TENSCOPE_ANYWHERE int64_t items() const { return lines; }
  TENSCOPE_ANYWHERE void operator()(int64_t item) const {
    int64_t at = inner.split(item);
    at += item * length * inner.value();
    double total = 0;
    int64_t whole = 0;
    for (int64_t i = 0; i < length; ++i, at += inner.value()) {
      if (is_floating(out.dtype)) {
        total += load<1>(in[0], at)[0];
        store(out, at, splat<1>(static_cast<float>(total)));
      } else {
        whole = integer_arithmetic(Arithmetic::add, whole, load_integer(in[0], at));
        store_integer(out, at, whole);
      }
    }
  }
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

  TENSCOPE_ANYWHERE int64_t items() const { return elements; }
  TENSCOPE_ANYWHERE void operator()(int64_t item) const {
    int64_t outer = item;
    const int64_t within = inner.split(outer);
    const int64_t own = length.split(outer);
    const int64_t first = item - own * inner.value();
    int64_t rank = 0;
    // Outwards from its own place, so that a sorted line is no worse than any other.
    for (int64_t distance = 1; distance < length.value() && rank < k; ++distance) {
      if (own >= distance && !exceeds(item, item - distance * inner.value())) ++rank;
      const int64_t later = own + distance;
      if (later < length.value() && exceeds(first + later * inner.value(), item)) ++rank;
    }
    if (rank >= k) return;
    const int64_t at = (outer * k + rank) * inner.value() + within;
    move_element(in, item, values, at);
    indices[at] = own;
  }

  /// Whether the element at `i` is strictly better than that at `j`. NaN is the largest.
  TENSCOPE_ANYWHERE bool exceeds(int64_t i, int64_t j) const {
    const int64_t high = largest ? i : j;
    const int64_t low = largest ? j : i;
    if (!is_floating(in.dtype)) return load_integer(in, high) > load_integer(in, low);
    const float a = load<1>(in, high)[0];
    const float b = load<1>(in, low)[0];
    return a > b || (std::isnan(a) && !std::isnan(b));
  }
};

using IndexingKernels =
    KernelList<IntegerMap, Compare, Select, Gather, Fill, CumulativeSum, SelectBest>;

}  // namespace tenscope::detail::cuda
