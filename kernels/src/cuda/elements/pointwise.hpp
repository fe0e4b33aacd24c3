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

  TENSCOPE_ANYWHERE int64_t items() const { return walk.items; }
  TENSCOPE_ANYWHERE void operator()(int64_t item) const {
    const Walk::Offsets at = walk.offsets(item);
    walk.lanes == 1 ? run<1>(at) : run<kWideLanes>(at);
  }

  template <int kLanes>
  TENSCOPE_ANYWHERE void run(const Walk::Offsets& at) const {
    Floats<kLanes> x = load<kLanes>(a, at.of[1], walk.repeats(1));
    if (takes_b) {
      const Floats<kLanes> y = load<kLanes>(b, at.of[2], walk.repeats(2));
      for (int lane = 0; lane < kLanes; ++lane) {
        x[lane] = keeping_masks_finite(float_arithmetic(arithmetic, x[lane], y[lane]), out.dtype);
      }
    }
    store(out, at.of[0], activated(activation, x));
  }
};

/// A copy from or to integers or booleans, one element an item, as `Tensor::to` defines it.
struct Convert {
  Walk walk;
  Destination out;
  Source in;

  TENSCOPE_ANYWHERE int64_t items() const { return walk.items; }
  TENSCOPE_ANYWHERE void operator()(int64_t item) const {
    const Walk::Offsets at = walk.offsets(item);
    const int64_t whole = is_floating(in.dtype) ? to_integer(load<1>(in, at.of[1])[0], out.dtype)
                                                : load_integer(in, at.of[1]);
    if (!is_floating(out.dtype)) return store_integer(out, at.of[0], whole);
    store(out, at.of[0], splat<1>(static_cast<float>(whole)));
  }
};

/// Tensor 1 of the walk is x, and tensor 2 the channel.
struct BatchNorm {
  Walk walk;
  float epsilon = 0;
  Destination out;
  Source x, weight, bias, mean, variance;

  TENSCOPE_ANYWHERE int64_t items() const { return walk.items; }
  TENSCOPE_ANYWHERE void operator()(int64_t item) const {
    const Walk::Offsets at = walk.offsets(item);
    walk.lanes == 1 ? run<1>(at) : run<kWideLanes>(at);
  }

  template <int kLanes>
  TENSCOPE_ANYWHERE void run(const Walk::Offsets& at) const {
    const bool repeats = walk.repeats(2);
    Floats<kLanes> values = load<kLanes>(x, at.of[1], walk.repeats(1));
    const Floats<kLanes> scale = load<kLanes>(weight, at.of[2], repeats);
    const Floats<kLanes> shift = load<kLanes>(bias, at.of[2], repeats);
    const Floats<kLanes> centre = load<kLanes>(mean, at.of[2], repeats);
    const Floats<kLanes> spread = load<kLanes>(variance, at.of[2], repeats);
    for (int lane = 0; lane < kLanes; ++lane) {
      values[lane] = (values[lane] - centre[lane]) * (scale[lane] / sqrtf(spread[lane] + epsilon)) +
                     shift[lane];
    }
    store(out, at.of[0], values);
  }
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

  TENSCOPE_ANYWHERE int64_t items() const {
    return parts[0].items + parts[1].items + parts[2].items;
  }
  TENSCOPE_ANYWHERE void operator()(int64_t item) const {
    int part = 0;
    while (item >= parts[part].items) item -= parts[part++].items;
    lanes == 1 ? run<1>(parts[part], item) : run<kWideLanes>(parts[part], item);
  }

  template <int kLanes>
  TENSCOPE_ANYWHERE void run(const Part& part, int64_t item) const {
    int64_t batch = item;
    const int64_t column = part.packs.split(batch) * kLanes;
    const int64_t token = part.padded_tokens.split(batch);
    const int64_t head = heads.split(batch);
    const int64_t at = batch * part.strides[0] + head * part.strides[1] + token * part.strides[2] +
                       column * part.strides[3];
    store(part.out, item * kLanes,
          token < part.tokens ? load<kLanes>(part.in, at) : splat<kLanes>(0));
  }
};

using PointwiseKernels = KernelList<Map, Convert, BatchNorm, PackHeads>;

}  // namespace tenscope::detail::cuda
