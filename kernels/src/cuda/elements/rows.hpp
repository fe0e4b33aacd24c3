// Kernels in which a team of threads shares a row. A member writes only the elements that it reads.
#pragma once

#include "cuda/elements/index.hpp"

namespace tenscope::detail::cuda {

/// A team is a warp, or a whole block of this size.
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
  bool logarithm = false;

  constexpr auto packed_as() const { return packed_type(lanes, out); }
};

/// The result is dense, and `out` may be `in`. With several lanes, both have one type.
struct LayerNorm {
  Teams teams;
  int lanes = 1;
  int64_t length = 0;
  int64_t in_stride = 0;
  float epsilon = 0;
  Destination out;
  Source in;
  const float* weight = nullptr;
  /// Null for RMS norm, which takes no mean off either.
  const float* bias = nullptr;

  constexpr auto packed_as() const { return packed_type(lanes, out); }
};

/// Each item of `kept` is cut into `parts`, and a team writes one part: row = item * parts + part.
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

  constexpr auto packed_as() const { return packed_type(kept.lanes, out); }
};

/// A row is a group of an image. The walks, over the groups and within one, give the place in the
/// input and in the result, which may be the same, and the channel.
struct GroupNorm {
  Teams teams;
  Walk groups, members;
  float epsilon = 0;
  Destination out;
  Source in[3];
};

using RowKernels = KernelList<Softmax, LayerNorm, Reduce, GroupNorm>;

#ifdef __CUDACC__

struct Team {
  int size, member;

  /// Gives every member the combination of all members' values.
  template <class Op>
  TENSCOPE_DEVICE float combine(Op op, float value) const {
#pragma unroll
    for (int distance = kWarpThreads / 2; distance > 0; distance /= 2) {
      value = op(value, __shfl_xor_sync(~0U, value, distance));
    }
    if (size == kWarpThreads) return value;
    __shared__ float of_warp[kTeamBlockThreads / kWarpThreads];
    if (member % kWarpThreads == 0) of_warp[member / kWarpThreads] = value;
    __syncthreads();
    value = op(op(of_warp[0], of_warp[1]), op(of_warp[2], of_warp[3]));
    __syncthreads();  // before the next call writes them again
    return value;
  }
};

// A member rereads its elements in each pass, from the cache.
template <class Form, class Index>
TENSCOPE_DEVICE void run(const Softmax& softmax, Form form, Index row, Team team) {
  constexpr int kLanes = Form::kLanes;
  const Mask& mask = softmax.mask;
  const auto stride = static_cast<Index>(softmax.stride);
  const auto length = static_cast<Index>(softmax.length);
  const Index mask_start = mask.rows.offsets(row).of[0];
  const auto each = [&](auto use) {
#pragma unroll 1
    for (Index first = team.member * kLanes; first < stride; first += team.size * kLanes) {
      auto x = load(form, softmax.in, row * stride + first);
      if (mask.values.data != nullptr) {
        x = per_lane<kLanes>([&](int lane) {
          const Index column = min(first + lane, length - 1);
          return x[lane] + load_one(form, mask.values, mask_start + column * Index(mask.step));
        });
      }
      use(first,
          per_lane<kLanes>([&](int lane) { return first + lane < length ? x[lane] : -INFINITY; }));
    }
  };
  float largest = -INFINITY;
  each([&](Index, const auto& x) {
    for (const float value : x.lanes) largest = Max{}(largest, value);
  });
  largest = team.combine(Max{}, largest);
  float sum = 0;
  each([&](Index, const auto& x) {
    for (const float value : x.lanes) sum += flushed_exp(value - largest);
  });
  const float scale = 1 / team.combine(Sum{}, sum);
  const bool zeros = softmax.zeros_if_all_masked && largest == -INFINITY;
  each([&](Index first, const auto& x) {
    store(form, softmax.out, row * stride + first, per_lane<kLanes>([&](int lane) {
            if (softmax.logarithm) return x[lane] - largest + __logf(scale);
            return zeros ? 0 : flushed_exp(x[lane] - largest) * scale;
          }));
  });
}

// Packed, a member holds 32 elements in registers. That is a row of 1024 for a warp, and of 4096
// for a block. What a longer row has beyond them is reread in each pass.
template <class Form, class Index>
TENSCOPE_DEVICE void run(const LayerNorm& norm, Form form, Index row, Team team) {
  constexpr int kLanes = Form::kLanes;
  constexpr int kHeld = kLanes == 1 ? 2 : 32 / kLanes;
  const auto length = static_cast<Index>(norm.length);
  const Index start = row * static_cast<Index>(norm.in_stride);
  const auto column = [&](Index turn) { return (turn * team.size + team.member) * kLanes; };
  decltype(fetch(form, norm.in, 0)) held[kHeld] = {};
#pragma unroll
  for (int turn = 0; turn < kHeld; ++turn) {
    if (column(turn) < length) held[turn] = fetch(form, norm.in, start + column(turn));
  }
  const auto each = [&](auto use) {
#pragma unroll
    for (int turn = 0; turn < kHeld; ++turn) {
      if (column(turn) < length) use(column(turn), held[turn]);
    }
#pragma unroll 1
    for (Index turn = kHeld; column(turn) < length; ++turn) {
      use(column(turn), fetch(form, norm.in, start + column(turn)));
    }
  };
  const auto mean_of = [&](auto term) {
    float sum = 0;
    each([&](Index, const auto& x) {
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) sum += term(x[lane]);
    });
    return team.combine(Sum{}, sum) / static_cast<float>(length);
  };
  const bool centres = norm.bias != nullptr;
  const float mean = centres ? mean_of([](float x) { return x; }) : 0;
  const float scale =
      rsqrtf(mean_of([&](float x) { return (x - mean) * (x - mean); }) + norm.epsilon);
  each([&](Index first, const auto& x) {
    const auto gain = load(form, {norm.weight, DType::f32}, first);
    const auto shift = centres ? load(form, {norm.bias, DType::f32}, first) : splat<kLanes>(0);
    store(form, norm.out, row * length + first, per_lane<kLanes>([&](int lane) {
            return (x[lane] - mean) * scale * gain[lane] + shift[lane];
          }));
  });
}

template <class Form, class Index>
TENSCOPE_DEVICE void run(const Reduce& reduce, Form form, Index row, Team team) {
  constexpr int kLanes = Form::kLanes;
  Index item = row;
  const Index first = reduce.parts.split(item) * team.size + team.member;
  const Index start = reduce.kept.offsets(item).of[0];
  const Index step = reduce.parts.value<Index>() * team.size;
  const auto fold = [&](auto op, float neutral) {
    auto total = splat<kLanes>(neutral);
#pragma unroll 1
    for (Index i = first; i < static_cast<Index>(reduce.reduced.items); i += step) {
      const auto x =
          load(form, reduce.in, start + reduce.reduced.offsets(i).of[0], reduce.kept.repeats(0));
      total = per_lane<kLanes>([&](int lane) { return op(total[lane], x[lane]); });
    }
    return per_lane<kLanes>([&](int lane) { return team.combine(op, total[lane]); });
  };
  const auto total = reduce.takes_max ? fold(Max{}, -INFINITY) : fold(Sum{}, 0);
  if (team.member != 0) return;
  store(form, reduce.out, row * kLanes,
        per_lane<kLanes>([&](int lane) { return total[lane] / reduce.count; }));
}

TENSCOPE_DEVICE void run(const GroupNorm& norm, General form, int64_t row, Team team) {
  const auto start = norm.groups.offsets(row);
  const auto each = [&](auto use) {
#pragma unroll 1
    for (int64_t i = team.member; i < norm.members.items; i += team.size) {
      const auto at = norm.members.offsets(i);
      use(load_one(form, norm.in[0], start.of[0] + at.of[0]), at);
    }
  };
  const auto mean_of = [&](auto term) {
    double sum = 0;
    each([&](float x, const auto&) { sum += term(x); });
    return team.combine(Sum{}, static_cast<float>(sum)) / static_cast<float>(norm.members.items);
  };
  const float mean = mean_of([](float x) { return x; });
  const float scale =
      rsqrtf(mean_of([&](float x) { return (x - mean) * (x - mean); }) + norm.epsilon);
  each([&](float x, const auto& at) {
    const int64_t channel = start.of[2] + at.of[2];
    store(form, norm.out, start.of[1] + at.of[1],
          {(x - mean) * scale * load_one(form, norm.in[1], channel) +
           load_one(form, norm.in[2], channel)});
  });
}

#endif

}  // namespace tenscope::detail::cuda
