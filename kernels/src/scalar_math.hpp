// What the back ends compute alike, one number at a time.
#pragma once

#include <cmath>

#include "anywhere.hpp"
#include "tenscope/detail/ops/elementwise.hpp"
#include "tenscope/detail/ops/reduction.hpp"

namespace tenscope::detail {

/// x in half turns, from -1 to 1. A GPU's own reduction of large angles would need local memory.
TENSCOPE_ANYWHERE float half_turns(float x) {
  const double turns = x * 0.15915494309189535;
  return static_cast<float>(2 * (turns - rint(turns)));
}

TENSCOPE_ANYWHERE float softplus(float x) { return (x > 0 ? x : 0) + log1pf(expf(-fabsf(x))); }

TENSCOPE_ANYWHERE float evaluated(Function function, float x) {
  switch (function) {
    case Function::abs:
      return fabsf(x);
    case Function::sign:
      return x > 0 ? 1 : x < 0 ? -1 : x;
    case Function::floor:
      return floorf(x);
    case Function::ceil:
      return ceilf(x);
    case Function::round:
      return rintf(x);
    case Function::exp:
      return expf(x);
    case Function::expm1:
      return expm1f(x);
    case Function::log:
      return logf(x);
    case Function::log1p:
      return log1pf(x);
    case Function::softplus:
      return softplus(x);
    case Function::mish:
      return x == -INFINITY ? 0 : x * tanhf(softplus(x));
#ifdef __CUDA_ARCH__
    case Function::sin:
      return sinpif(half_turns(x));
    case Function::cos:
      return cospif(half_turns(x));
    case Function::tan:
      return sinpif(half_turns(x)) / cospif(half_turns(x));
#else
    case Function::sin:
      return sinf(x);
    case Function::cos:
      return cosf(x);
    case Function::tan:
      return tanf(x);
#endif
    case Function::asin:
      return asinf(x);
    case Function::acos:
      return acosf(x);
    case Function::atan:
      return atanf(x);
    case Function::sinh:
      return sinhf(x);
    case Function::cosh:
      return coshf(x);
    case Function::asinh:
      return asinhf(x);
    case Function::acosh:
      return acoshf(x);
    case Function::atanh:
      break;
  }
  return atanhf(x);
}

/// Element `index` of a `RandomOp`'s result, from SplitMix64's outputs and the Box-Muller formula.
TENSCOPE_ANYWHERE float noise(int64_t seed, int64_t stream, int64_t index, bool normal) {
  uint64_t bits = 0;
  for (const int64_t part : {seed, stream, index}) {
    bits += (static_cast<uint64_t>(part) + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    bits ^= bits >> 31;
  }
  const float uniform = static_cast<float>(bits >> 40) * 0x1p-24F;
  if (!normal) return uniform;
  const float angle = static_cast<float>(bits & 0xffffff) * 0x1p-24F * 6.28318531F;
  return sqrtf(-2 * logf(1 - uniform)) * evaluated(Function::cos, angle);
}

/// For a fold that picks an element: whether `next` takes the place of the `best` so far.
template <class T>
TENSCOPE_ANYWHERE bool replaces(Fold fold, T next, T best) {
  const bool largest = fold == Fold::max || fold == Fold::arg_max || fold == Fold::last_arg_max;
  const T high = largest ? next : best;
  const T low = largest ? best : next;
  // NOLINTBEGIN(misc-redundant-expression): the test for NaN that suits integers and GPUs too
  if (fold == Fold::last_arg_max || fold == Fold::last_arg_min)
    return (high >= low) | (next != next);
  return (best == best) & !(high <= low);
  // NOLINTEND(misc-redundant-expression)
}

}  // namespace tenscope::detail
