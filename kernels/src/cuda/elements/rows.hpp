// Kernels in which a team of threads shares a row.
//
// A team has `size()` members. `team.each(f)` calls `f(member)` for all of them, and
// `team.combine(op, f)` gives every member the combination of what `f` returns for each. A member
// rereads the same elements in each pass, from the cache, and writes only those.
#pragma once

#include "cuda/elements/index.hpp"

namespace tenscope::detail::cuda {

/// The two sizes that a team can have.
inline constexpr int kWarpThreads = 32;
inline constexpr int kTeamBlockThreads = 128;

struct Teams {
  int64_t rows = 0;
  int size = kWarpThreads;
};

/// What is added to a softmax's input, if it has data. Tensor 0 of the walk gives each row's start.
struct Mask {
  Source values;
  Walk rows;
  int64_t step = 0;
};

/// Rows are `stride` apart in both tensors. Results from `length` up to `stride` are zeros,
/// whatever the input holds there. `out` may be `in`.
struct Softmax {
  Teams teams;
  int lanes = 1;
  int64_t length = 0;
  int64_t stride = 0;
  Destination out;
  Source in;
  Mask mask;
  bool zeros_if_all_masked = false;

  template <class Team>
  TENSCOPE_ANYWHERE void operator()(int64_t row, const Team& team) const {
    lanes == 1 ? run<1>(row, team) : run<kWideLanes>(row, team);
  }

  template <int kLanes>
  TENSCOPE_ANYWHERE Floats<kLanes> masked(int64_t row, int64_t first, int64_t mask_start) const {
    Floats<kLanes> x = load<kLanes>(in, row * stride + first);
    for (int lane = 0; lane < kLanes; ++lane) {
      if (first + lane >= length) {
        x[lane] = -INFINITY;
      } else if (mask.values.data != nullptr) {
        x[lane] += load<1>(mask.values, mask_start + (first + lane) * mask.step)[0];
      }
    }
    return x;
  }

  template <int kLanes, class Team>
  TENSCOPE_ANYWHERE void run(int64_t row, const Team& team) const {
    const int step = team.size() * kLanes;
    const int64_t mask_start = mask.rows.offsets(row).of[0];
    const auto read = [&](int64_t i) { return masked<kLanes>(row, i, mask_start); };
    const float largest = team.combine(Max{}, [&](int64_t member) {
      float most = -INFINITY;
      for (int64_t i = member * kLanes; i < stride; i += step) {
        const Floats<kLanes> x = read(i);
        for (int lane = 0; lane < kLanes; ++lane) most = Max{}(most, x[lane]);
      }
      return most;
    });
    const float scale = 1 / team.combine(Sum{}, [&](int64_t member) {
      float sum = 0;
      for (int64_t i = member * kLanes; i < stride; i += step) {
        const Floats<kLanes> x = read(i);
        for (int lane = 0; lane < kLanes; ++lane) sum += expf(x[lane] - largest);
      }
      return sum;
    });
    const bool zeros = zeros_if_all_masked && largest == -INFINITY;
    team.each([&](int64_t member) {
      for (int64_t i = member * kLanes; i < stride; i += step) {
        Floats<kLanes> x = read(i);
        for (int lane = 0; lane < kLanes; ++lane) x[lane] = expf(x[lane] - largest) * scale;
        store(out, row * stride + i, zeros ? splat<kLanes>(0) : x);
      }
    });
  }
};

/// The result is dense. `out` may be `in`.
struct LayerNorm {
  Teams teams;
  int lanes = 1;
  int64_t length = 0;
  int64_t in_stride = 0;
  float epsilon = 0;
  Destination out;
  Source in, weight, bias;

  template <class Team>
  TENSCOPE_ANYWHERE void operator()(int64_t row, const Team& team) const {
    lanes == 1 ? run<1>(row, team) : run<kWideLanes>(row, team);
  }

  template <int kLanes, class Team>
  TENSCOPE_ANYWHERE void run(int64_t row, const Team& team) const {
    const int step = team.size() * kLanes;
    const auto mean_of = [&](auto term) {
      const float total = team.combine(Sum{}, [&](int64_t member) {
        float sum = 0;
        for (int64_t i = member * kLanes; i < length; i += step) {
          const Floats<kLanes> x = load<kLanes>(in, row * in_stride + i);
          for (int lane = 0; lane < kLanes; ++lane) sum += term(x[lane]);
        }
        return sum;
      });
      return total / static_cast<float>(length);
    };
    const float mean = mean_of([](float x) { return x; });
    const float scale =
        1 / sqrtf(mean_of([&](float x) { return (x - mean) * (x - mean); }) + epsilon);
    team.each([&](int64_t member) {
      for (int64_t i = member * kLanes; i < length; i += step) {
        Floats<kLanes> x = load<kLanes>(in, row * in_stride + i);
        const Floats<kLanes> gain = load<kLanes>(weight, i);
        const Floats<kLanes> shift = load<kLanes>(bias, i);
        for (int lane = 0; lane < kLanes; ++lane) {
          x[lane] = (x[lane] - mean) * scale * gain[lane] + shift[lane];
        }
        store(out, row * length + i, x);
      }
    });
  }
};

/// Each result is cut into `parts`, and a team writes one part: row = result * parts + part.
/// Tensor 0 of both walks is the input.
struct Reduce {
  Teams teams;
  Walk kept, reduced;
  Divisor parts;
  bool takes_max = false;
  /// What a sum is divided by.
  float count = 1;
  Destination out;
  Source in;

  template <class Team>
  TENSCOPE_ANYWHERE void operator()(int64_t row, const Team& team) const {
    const float total = takes_max ? fold(row, team, Max{}, -INFINITY) : fold(row, team, Sum{}, 0);
    team.each([&](int64_t member) {
      if (member == 0) store(out, row, splat<1>(total / count));
    });
  }

  template <class Team, class Op>
  TENSCOPE_ANYWHERE float fold(int64_t row, const Team& team, Op op, float neutral) const {
    const int64_t first = parts.split(row) * team.size();
    const int64_t start = kept.offsets(row).of[0];
    return team.combine(op, [&](int64_t member) {
      float total = neutral;
      for (int64_t i = first + member; i < reduced.items; i += parts.value() * team.size()) {
        total = op(total, load<1>(in, start + reduced.offsets(i).of[0])[0]);
      }
      return total;
    });
  }
};

using RowKernels = KernelList<Softmax, LayerNorm, Reduce>;

}  // namespace tenscope::detail::cuda
