// `FunctionOp`'s functions. The common ones are vectorised, and the rest go through the C library.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

// Above 0 it is twice e^x / 2, whose exponent fits its field even just before the overflow.
HWY_INLINE Vec exponential(Vec x) {
  const Vec halvings = hn::IfThenElseZero(hn::Gt(x, splat(0)), splat(1));
  const Vec part = halved_exp(at_most(x, 89), halvings);
  return hn::IfThenElse(hn::Gt(x, splat(0)), hn::Add(part, part), part);
}

HWY_INLINE Vec softplus(Vec x) {
  return hn::Add(relu(x), hn::Log1p(Tag(), exp_nonpositive(hn::Neg(hn::Abs(x)))));
}

// tanh(log(1 + p)) is n / (n + 2), where n = p (p + 2).
HWY_INLINE Vec mish(Vec x) {
  const Vec power = exponential(at_most(x, 20));
  const Vec n = hn::Mul(power, hn::Add(power, splat(2)));
  return gated(x, hn::Div(n, hn::Add(n, splat(2))));
}

inline void evaluate(Function function, const float* x, std::span<float> out) {
  const auto one_by_one = [=](int64_t first, int64_t count) {
    for (int64_t i = first; i < first + count; ++i) out[i] = evaluated(function, x[i]);
  };
  const auto everywhere = [=](auto vector) HWY_ATTR {
    for_each_vector(std::ssize(out), [=](int64_t i, auto count) HWY_ATTR {
      store_some(vector(load_some(x + i, count)), &out[i], count);
    });
  };
  const auto within = [=](float low, float high, auto vector) HWY_ATTR {
    for_each_vector(std::ssize(out), [=](int64_t i, auto count) HWY_ATTR {
      const Vec value = load_some(x + i, count, 1);
      if (!hn::AllTrue(Tag(), hn::And(hn::Ge(value, splat(low)), hn::Le(value, splat(high))))) {
        return one_by_one(i, count);
      }
      store_some(vector(value), &out[i], count);
    });
  };
  // Highway's sine and cosine are accurate up to this.
  constexpr float kLargestAngle = 39000;
  if (function == Function::abs) return everywhere([](Vec v) HWY_ATTR { return hn::Abs(v); });
  if (function == Function::floor) return everywhere([](Vec v) HWY_ATTR { return hn::Floor(v); });
  if (function == Function::ceil) return everywhere([](Vec v) HWY_ATTR { return hn::Ceil(v); });
  if (function == Function::round) return everywhere([](Vec v) HWY_ATTR { return hn::Round(v); });
  if (function == Function::exp) return everywhere([](Vec v) HWY_ATTR { return exponential(v); });
  if (function == Function::softplus) return everywhere([](Vec v) HWY_ATTR { return softplus(v); });
  if (function == Function::mish) return everywhere([](Vec v) HWY_ATTR { return mish(v); });
  if (function == Function::log) {
    return within(std::numeric_limits<float>::min(), std::numeric_limits<float>::max(),
                  [](Vec v) HWY_ATTR { return hn::Log(Tag(), v); });
  }
  if (function == Function::sin) {
    return within(-kLargestAngle, kLargestAngle, [](Vec v) HWY_ATTR { return hn::Sin(Tag(), v); });
  }
  if (function == Function::cos) {
    return within(-kLargestAngle, kLargestAngle, [](Vec v) HWY_ATTR { return hn::Cos(Tag(), v); });
  }
  one_by_one(0, std::ssize(out));
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
