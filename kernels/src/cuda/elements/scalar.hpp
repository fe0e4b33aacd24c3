// Element-wise kernels that have only the general form. An item is one element of a dense result.
#pragma once

#include "cuda/elements/index.hpp"
#include "scalar_math.hpp"

namespace tenscope::detail::cuda {

/// The walk is over the operand.
struct FunctionMap {
  Function function = Function::abs;
  Walk walk;
  Destination out;
  Source in[1];

  constexpr int64_t items() const { return walk.items; }
};

/// The walk is over the operand.
struct Clamp {
  float low = 0;
  float high = 0;
  Walk walk;
  Destination out;
  Source in[1];

  constexpr int64_t items() const { return walk.items; }
};

/// A remainder or an ELU, whose code would weigh on every `Map`. The walk is over the operands.
struct RareArithmetic {
  Arithmetic arithmetic = Arithmetic::remainder;
  Walk walk;
  Destination out;
  Source in[2];

  constexpr int64_t items() const { return walk.items; }
};

/// The walk is over the operands, with their last axis innermost.
struct Rotary {
  Walk walk;
  Divisor half;
  /// From an element of x's first half to its partner.
  int64_t partner = 0;
  Destination out;
  Source in[3];

  constexpr int64_t items() const { return walk.items; }
};

struct Noise {
  int64_t elements = 0;
  int64_t stream = 0;
  bool normal = false;
  Destination out;
  Source in[1];

  constexpr int64_t items() const { return elements; }
};

using ScalarKernels = KernelList<FunctionMap, Clamp, RareArithmetic, Rotary, Noise>;

#ifdef __CUDACC__

TENSCOPE_DEVICE void run(const FunctionMap& map, General form, int64_t item) {
  const float x = load_one(form, map.in[0], map.walk.offsets(item).of[0]);
  store(form, map.out, item, {evaluated(map.function, x)});
}

TENSCOPE_DEVICE void run(const Clamp& clamp, General form, int64_t item) {
  const float x = load_one(form, clamp.in[0], clamp.walk.offsets(item).of[0]);
  store(form, clamp.out, item, {x < clamp.low ? clamp.low : x > clamp.high ? clamp.high : x});
}

TENSCOPE_DEVICE void run(const RareArithmetic& map, General form, int64_t item) {
  const auto at = map.walk.offsets(item);
  const float a = load_one(form, map.in[0], at.of[0]);
  const float b = load_one(form, map.in[1], at.of[1]);
  store(form, map.out, item,
        {map.arithmetic == Arithmetic::remainder ? fmodf(a, b)
         : a < 0                                 ? b * expm1f(a)
                                                 : a});
}

TENSCOPE_DEVICE void run(const Rotary& rotary, General form, int64_t item) {
  const auto& [x, cos, sin] = rotary.in;
  const auto at = rotary.walk.offsets(item);
  int64_t half = item;
  rotary.half.split(half);
  const float turned = half % 2 == 0 ? -load_one(form, x, at.of[0] + rotary.partner)
                                     : load_one(form, x, at.of[0] - rotary.partner);
  store(form, rotary.out, item,
        {load_one(form, x, at.of[0]) * load_one(form, cos, at.of[1]) +
         turned * load_one(form, sin, at.of[2])});
}

TENSCOPE_DEVICE void run(const Noise& random, General form, int64_t item) {
  store(form, random.out, item,
        {noise(load_integer(random.in[0], 0), random.stream, item, random.normal)});
}

#endif

}  // namespace tenscope::detail::cuda
