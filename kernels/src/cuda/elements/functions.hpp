// Activations and arithmetic on one float.
#pragma once

#include <cmath>

#include "anywhere.hpp"
#include "cuda/elements/forms.hpp"
#include "tenscope/detail/ops/elementwise.hpp"

namespace tenscope::detail::cuda {

struct Sum {
  TENSCOPE_ANYWHERE float operator()(float a, float b) const { return a + b; }
};

/// NaN wins, as it does in PyTorch.
struct Max {
  TENSCOPE_ANYWHERE float operator()(float a, float b) const { return a > b || a != a ? a : b; }
};

TENSCOPE_ANYWHERE float relu(float x) { return x < 0 ? 0 : x; }
TENSCOPE_ANYWHERE float smaller(float a, float b) { return -Max{}(-a, -b); }
TENSCOPE_ANYWHERE float relu6(float x) { return smaller(relu(x), 6); }
TENSCOPE_ANYWHERE float sigmoid(float x) { return 1 / (1 + expf(-x)); }

/// x times a share of it. A share of 0 gives 0 even for minus infinity.
TENSCOPE_ANYWHERE float gated(float x, float share) { return share == 0 ? 0 : x * share; }

/// GELU is relu(x) + n Phi(n), where n = -|x|. The polynomial is a minimax fit of log2 Phi(n),
/// which leaves an error under 2e-7 in half the instructions of `erff`. At -16 its power of 2 is
/// zero.
TENSCOPE_ANYWHERE float gelu(float x) {
  const float n = fmaxf(copysignf(x, -1), -16);
  float log_tail = 2.38616081e-5F;
  log_tail = log_tail * n + 6.89341076e-4F;
  log_tail = log_tail * n + 7.82350237e-3F;
  log_tail = log_tail * n + 5.30276615e-2F;
  log_tail = log_tail * n - 0.45904152F;
  log_tail = log_tail * n + 1.15112184F;
  return fmaf(n, exp2f(log_tail * n - 1), relu(x));
}

TENSCOPE_ANYWHERE float activated(Activation activation, float x) {
  switch (activation) {
    case Activation::relu:
      return relu(x);
    case Activation::gelu:
      return gelu(x);
    case Activation::gelu_tanh:  // (1 + tanh y) / 2 is the sigmoid of 2y
      return gated(x, sigmoid(x * (1.59576912F + 0.0713548163F * x * x)));
    case Activation::relu6:
      return relu6(x);
    case Activation::sigmoid:
      return sigmoid(x);
    case Activation::silu:
      return gated(x, sigmoid(x));
    case Activation::hard_sigmoid:
      return relu6(x + 3) / 6;
    case Activation::hard_swish:
      return gated(x, relu6(x + 3) / 6);
    case Activation::tanh:
      return tanhf(x);
    case Activation::erf:
      return erff(x);
    case Activation::sqrt:
      return sqrtf(x);
    case Activation::none:
      break;
  }
  return x;
}

TENSCOPE_ANYWHERE float float_arithmetic(Arithmetic kind, float a, float b) {
  switch (kind) {
    case Arithmetic::add:
      return a + b;
    case Arithmetic::subtract:
      return a - b;
    case Arithmetic::multiply:
      return a * b;
    case Arithmetic::divide:
      return a / b;
    case Arithmetic::maximum:
      return Max{}(a, b);
    case Arithmetic::minimum:
      return smaller(a, b);
    case Arithmetic::leaky_relu:
      return a < 0 ? a * b : a;
    case Arithmetic::power:
    case Arithmetic::remainder:  // this and the next are a `FunctionMap`'s
    case Arithmetic::elu:
    case Arithmetic::bit_and:
    case Arithmetic::bit_or:
    case Arithmetic::bit_xor:
    case Arithmetic::shift_left:
    case Arithmetic::shift_right:  // which the op refuses for floats
      break;
  }
  return b == 2 ? a * a : powf(a, b);
}

/// Masks hold the lowest float. In 16 bits that would round to minus infinity, which gives NaN when
/// it is multiplied by 0 or fills a softmax's row, so it becomes the lowest value of `dtype`.
TENSCOPE_ANYWHERE float keeping_masks_finite(float x, DType dtype) {
  if (dtype == DType::f32 || !(x < -1e38F) || x == -INFINITY) return x;
  return fmaxf(x, dtype == DType::f16 ? -65504.0F : -0x1.fep127F);
}

}  // namespace tenscope::detail::cuda
