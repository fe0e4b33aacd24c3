// Finding the true elements, the boxes to keep, and the different rows.
#include <cmath>
#include <numeric>

#include "cpu/element_types.hpp"
#include "host/host_ops.hpp"

namespace tenscope::detail {
namespace {

struct Box {
  Box(const float* values, bool centred) {
    for (size_t axis = 0; axis < 2; ++axis) {
      const float a = values[axis];
      const float b = values[axis + 2];
      low[axis] = centred ? a - b / 2 : std::min(a, b);
      high[axis] = centred ? a + b / 2 : std::max(a, b);
    }
    area = (high[0] - low[0]) * (high[1] - low[1]);
  }

  /// Whether the intersection over the union is above `limit`.
  bool overlaps(const Box& other, float limit) const {
    const auto shared = [&](size_t axis) {
      return std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]);
    };
    if (!(shared(0) > 0 && shared(1) > 0)) return false;
    const float both = shared(0) * shared(1);
    return both / (area + other.area - both) > limit;
  }

  std::array<float, 2> low{}, high{};
  float area;
};

struct Candidate {
  float score;
  int64_t box;
  /// Of equal scores the earliest is the best.
  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && box > other.box);
  }
};

// NaN is larger than any number and equal to itself, so that the order is a strict one.
template <class T>
bool row_precedes(const T* a, const T* b, int64_t width) {
  return std::lexicographical_compare(a, a + width, b, b + width, [](T x, T y) {
    return x < y || (std::isnan(y) && !std::isnan(x));
  });
}

template <class T>
void find_unique(const Launch& launch, int64_t rows, int64_t width, bool sorted) {
  const auto precedes = [&, x = launch.input<T>(0)](int64_t a, int64_t b) {
    return row_precedes(x + a * width, x + b * width, width);
  };
  std::vector<int64_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, precedes);
  std::vector<std::span<const int64_t>> groups;
  for (auto first = order.begin(); first != order.end();) {
    const auto end = std::upper_bound(first, order.end(), *first, precedes);
    groups.emplace_back(first, end);
    first = end;
  }
  if (!sorted) std::ranges::sort(groups, {}, [](auto group) { return group.front(); });
  for (int64_t i = 0; i < std::ssize(groups); ++i) {
    launch.output<int64_t>(0)[i] = groups[i].front();
    for (const int64_t row : groups[i]) launch.output<int64_t>(1)[row] = i;
    launch.output<int64_t>(2)[i] = std::ssize(groups[i]);
  }
  *launch.output<int64_t>(3) = std::ssize(groups);
}

}  // namespace

HostFunction host_function(const NonZeroOp& op, Inputs inputs) {
  return [count = op.count, shape = inputs[0].shape()](const Launch& launch) {
    const auto* x = launch.input<uint8_t>(0);
    auto* out = launch.output<int64_t>();
    const int last = shape.rank() - 1;
    Shape index(std::vector<int64_t>(shape.rank(), 0));
    int64_t found = 0;
    for (const uint8_t* const end = x + shape.elements(); x != end; x += shape[last]) {
      const int64_t first = found;
      // Each place is written, and kept only if it counts, since a branch could not be predicted.
      for (int64_t i = 0, size = shape[last]; i < size && found < count; ++i) {
        out[last * count + found] = i;
        found += x[i] != 0 ? 1 : 0;
      }
      for (int axis = 0; axis < last; ++axis) {
        std::fill(out + axis * count + first, out + axis * count + found, index[axis]);
      }
      for (int axis = last - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) index[axis] = 0;
    }
  };
}

HostFunction host_function(const SuppressionOp& op, Inputs inputs) {
  return [op, shape = inputs[SuppressionOp::kScores].shape()](const Launch& launch) {
    const float limit = *launch.input(SuppressionOp::kOverlap);
    const float* least = launch.input(SuppressionOp::kLeastScore);
    auto* out = launch.output<int64_t>();
    std::vector<Candidate> heap;
    std::vector<Box> kept;
    for (int64_t list = 0; list < shape[0] * shape[1]; ++list) {
      const float* scores = launch.input(SuppressionOp::kScores) + list * shape[2];
      const float* boxes = launch.input(SuppressionOp::kBoxes) + list / shape[1] * shape[2] * 4;
      heap.clear();
      kept.clear();
      for (int64_t i = 0; i < shape[2]; ++i) {
        if (least != nullptr ? scores[i] > *least : !std::isnan(scores[i])) {
          heap.push_back({scores[i], i});
        }
      }
      std::make_heap(heap.begin(), heap.end());
      for (; !heap.empty() && std::ssize(kept) < op.most_per_class; heap.pop_back()) {
        std::pop_heap(heap.begin(), heap.end());
        const Box box(boxes + 4 * heap.back().box, op.centred);
        if (std::ranges::any_of(kept, [&](const Box& it) { return box.overlaps(it, limit); })) {
          continue;
        }
        kept.push_back(box);
        for (const int64_t number : {list / shape[1], list % shape[1], heap.back().box}) {
          *out++ = number;
        }
      }
    }
    *launch.output<int64_t>(1) = (out - launch.output<int64_t>()) / 3;
  };
}

HostFunction host_function(const UniqueOp& op, Inputs inputs) {
  const auto find =
      cpu::with_number_of(inputs[0].dtype(), []<class T>(T) { return &find_unique<T>; });
  return [find, shape = inputs[0].shape(), sorted = op.sorted](const Launch& launch) {
    find(launch, shape[0], shape[1], sorted);
  };
}

}  // namespace tenscope::detail
