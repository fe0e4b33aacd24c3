// Kernels in which each result depends on one element of each operand. Tensor 0 of a walk is the
// result.
#pragma once

#include "cuda/elements/functions.hpp"
#include "cuda/elements/index.hpp"

namespace tenscope::detail::cuda {

/// out = activation(a), or activation(arithmetic(a, b)) if it `takes_b`. `out` may be `a`.
struct Map {
  Activation activation = Activation::none;
  bool takes_b = false;
  Arithmetic arithmetic = Arithmetic::add;
  Walk walk;
  Destination out;
  Source a, b;

  constexpr int64_t items() const { return walk.items; }
  constexpr auto packed_as() const { return packed_type(walk.lanes, out); }
};

/// A copy from or to integers or booleans, as `Tensor::to` defines it.
struct Convert {
  Walk walk;
  Destination out;
  Source in;

  constexpr int64_t items() const { return walk.items; }
};

/// Tensor 1 of the walk is x, and tensor 2 the channel.
struct BatchNorm {
  Walk walk;
  float epsilon = 0;
  Destination out;
  Source x, weight, bias, mean, variance;

  constexpr int64_t items() const { return walk.items; }
  constexpr auto packed_as() const { return packed_type(walk.lanes, out); }
};

/// Brings attention's q, k and v, each [batch, heads, tokens, depth] with any strides, into dense
/// matrices in one launch. Rows past an operand's last token are zeros.
struct PackHeads {
  static constexpr int kParts = 3;
  struct Part {
    Destination out;
    Source in;
    int64_t items = 0;
    int64_t tokens = 0;
    Divisor packs, padded_tokens;
    int64_t strides[4] = {};
  };
  Part parts[kParts];
  Divisor heads;
  int lanes = 1;

  constexpr int64_t items() const { return parts[0].items + parts[1].items + parts[2].items; }
  constexpr auto packed_as() const { return packed_type(lanes, parts[0].out); }
};

using PointwiseKernels = KernelList<Map, Convert, BatchNorm, PackHeads>;

#ifdef __CUDACC__

template <class Form, class Index>
TENSCOPE_DEVICE void run(const Map& map, Form form, Index item) {
  const auto at = map.walk.offsets(item);
  auto x = load(form, map.a, at.of[1], map.walk.repeats(1));
  if (map.takes_b) {
    const auto y = load(form, map.b, at.of[2], map.walk.repeats(2));
    const auto all = [&](Arithmetic kind) {
      return per_lane<Form::kLanes>([&](int lane) {
        return keeping_masks_finite(float_arithmetic(kind, x[lane], y[lane]), map.out.dtype);
      });
    };
    x = map.arithmetic == Arithmetic::add ? all(Arithmetic::add) : all(map.arithmetic);
  }
  store(form, map.out, at.of[0], activated(map.activation, x));
}

TENSCOPE_DEVICE void run(const Convert& convert, General form, int64_t item) {
  const auto& [walk, out, in] = convert;
  const auto at = walk.offsets(item);
  const int64_t whole = is_floating(in.dtype) ? to_integer(load_one(form, in, at.of[1]), out.dtype)
                                              : load_integer(in, at.of[1]);
  if (!is_floating(out.dtype)) return store_integer(out, at.of[0], whole);
  store(form, out, at.of[0], {static_cast<float>(whole)});
}

template <class Form, class Index>
TENSCOPE_DEVICE void run(const BatchNorm& norm, Form form, Index item) {
  const auto at = norm.walk.offsets(item);
  const auto of_channel = [&](const Source& source) {
    return load(form, {source.data, DType::f32}, at.of[2], norm.walk.repeats(2));
  };
  const auto x = load(form, norm.x, at.of[1], norm.walk.repeats(1));
  const auto scale = of_channel(norm.weight);
  const auto shift = of_channel(norm.bias);
  const auto mean = of_channel(norm.mean);
  const auto variance = of_channel(norm.variance);
  store(form, norm.out, at.of[0], per_lane<Form::kLanes>([&](int lane) {
          return (x[lane] - mean[lane]) * (scale[lane] * rsqrtf(variance[lane] + norm.epsilon)) +
                 shift[lane];
        }));
}

template <class Form, class Index>
TENSCOPE_DEVICE void run(const PackHeads& pack, Form form, Index item) {
  int which = 0;
  while (item >= pack.parts[which].items) item -= pack.parts[which++].items;
  const PackHeads::Part& part = pack.parts[which];
  const auto stride = [&](int axis) { return static_cast<Index>(part.strides[axis]); };
  Index batch = item;
  const Index column = part.packs.split(batch) * Form::kLanes;
  const Index token = part.padded_tokens.split(batch);
  const Index head = pack.heads.split(batch);
  const Index at = batch * stride(0) + head * stride(1) + token * stride(2) + column * stride(3);
  store(form, part.out, item * Form::kLanes,
        token < part.tokens ? load(form, part.in, at) : splat<Form::kLanes>(0));
}

#endif

}  // namespace tenscope::detail::cuda
