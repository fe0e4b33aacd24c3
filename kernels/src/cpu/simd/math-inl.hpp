// Vector functions. Like the other *-inl.hpp files, this has no include guard: it is
// included once for each target.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Vec = hn::Vec<Tag>;
constexpr int64_t kLanes = HWY_LANES(float);

HWY_INLINE Vec splat(float value) { return hn::Set(Tag(), value); }
HWY_INLINE Vec load(const float* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void store(Vec value, float* to) { hn::StoreU(value, Tag(), to); }

/// The first `count` values, with `filler` in the other lanes.
HWY_INLINE Vec load_some(const float* from, int64_t count, float filler = 0) {
  if (count >= kLanes) return load(from);
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  const auto wanted = hn::FirstN(Tag(), count);
  return hn::IfThenElse(wanted, hn::MaskedLoad(wanted, Tag(), from), splat(filler));
#else
  float lanes[kLanes];
  for (int64_t i = 0; i < kLanes; ++i) lanes[i] = i < count ? from[i] : filler;
  return load(lanes);
#endif
}

HWY_INLINE void store_some(Vec value, float* to, int64_t count) {
  if (count >= kLanes) return store(value, to);
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(value, hn::FirstN(Tag(), count), Tag(), to);
#else
  float lanes[kLanes];
  store(value, lanes);
  for (int64_t i = 0; i < kLanes; ++i) {
    if (i < count) to[i] = lanes[i];
  }
#endif
}

/// Calls `body(index, count)` for each vector of a row. Only the last count is less than full, and
/// the compiler sees that.
template <class Body>
HWY_INLINE void for_each_vector(int64_t size, Body body) {
  int64_t i = 0;
  for (; i + kLanes <= size; i += kLanes) body(i, std::integral_constant<int64_t, kLanes>());
  if (i < size) body(i, size - i);
}

/// Two neighbouring values, over and over.
template <class D = Tag>
HWY_INLINE Vec splat_pair(const float* from) {
  uint64_t bits = 0;
  std::memcpy(&bits, from, sizeof(bits));
  return hn::BitCast(D(), hn::Set(hn::Repartition<uint64_t, D>(), bits));
}

/// The sums of neighbouring lanes: those of `low`, and then those of `high`.
template <class V>
HWY_INLINE V add_pairs(V low, V high) {
  return hn::Add(ConcatEven(Tag(), high, low), ConcatOdd(Tag(), high, low));
}

HWY_INLINE float sum_of(Vec lanes) { return hn::GetLane(hn::SumOfLanes(Tag(), lanes)); }

/// In every lane. Highway's portable target gives the lowest finite number for lanes of -infinity.
HWY_INLINE Vec largest_lane(Vec lanes) {
#if HWY_TARGET == HWY_EMU128
  return hn::Set(Tag(), *std::max_element(lanes.raw, lanes.raw + hn::Lanes(Tag())));
#else
  return hn::MaxOfLanes(Tag(), lanes);
#endif
}

/// Unlike the CPU's maximum, this keeps a NaN from either side.
HWY_INLINE Vec larger(Vec a, Vec b) {
  return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
}

// These keep a NaN. The x86 instructions give their second operand if either is one.
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4
HWY_INLINE Vec at_least(Vec x, float low) { return hn::Max(splat(low), x); }
HWY_INLINE Vec at_most(Vec x, float high) { return hn::Min(splat(high), x); }
#else
HWY_INLINE Vec at_least(Vec x, float low) {
  return hn::IfThenElse(hn::Lt(x, splat(low)), splat(low), x);
}
HWY_INLINE Vec at_most(Vec x, float high) {
  return hn::IfThenElse(hn::Gt(x, splat(high)), splat(high), x);
}
#endif
HWY_INLINE Vec clamped(Vec x, float low, float high) { return at_most(at_least(x, low), high); }

/// The highest power comes first.
template <size_t kCount>
HWY_INLINE Vec polynomial(Vec x, const float (&coefficients)[kCount]) {
  Vec sum = splat(coefficients[0]);
  for (size_t i = 1; i < kCount; ++i) sum = hn::MulAdd(sum, x, splat(coefficients[i]));
  return sum;
}

/// e^x / 2^halvings, for a result below 2^128.
HWY_INLINE Vec halved_exp(Vec x, Vec halvings) {
  // x = n ln 2 + r. Adding this constant rounds to an integer, and leaves the exponent field of
  // 2^n in the low bits. ln 2 comes in two parts so that the first product is exact.
  const Vec rounder = hn::Sub(splat(0x1.8p23F + 127), halvings);
  const Vec rounded = hn::MulAdd(x, splat(1.44269504F), rounder);
  const Vec n = hn::Sub(rounded, rounder);
  const Vec r = hn::MulAdd(n, splat(-1.42860677e-6F), hn::MulAdd(n, splat(-0x1.62e4p-1F), x));
  const hn::RebindToUnsigned<Tag> bits;
  const Vec power = hn::BitCast(Tag(), hn::ShiftLeft<23>(hn::BitCast(bits, rounded)));
  const Vec series = polynomial(r, {1.F / 720, 1.F / 120, 1.F / 24, 1.F / 6, 0.5F, 1.F, 1.F});
  return hn::IfThenZeroElse(hn::Lt(x, splat(-87.0F)), hn::Mul(series, power));
}

/// e^x for x <= 0, within 3e-7 of the value; 0 below -87, and NaN for NaN.
HWY_INLINE Vec exp_nonpositive(Vec x) { return halved_exp(x, splat(0)); }

/// 2^x for x <= 0; 0 or subnormal below -126, and NaN for NaN. `series` fits 2^x from -1/2 to 1/2.
template <size_t kCount>
HWY_INLINE Vec exp2_by_series(Vec x, const float (&series)[kCount]) {
#if HWY_TARGET == HWY_AVX3
  const Vec rest{_mm512_reduce_ps(x.raw, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)};
  return {_mm512_scalef_ps(polynomial(rest, series).raw, hn::Sub(x, rest).raw)};
#else
  // As in `halved_exp`. At -127 the exponent field is 0, and so is the result.
  const Vec rounder = splat(0x1.8p23F + 127);
  const Vec raised = at_least(x, -127);
  const Vec rounded = hn::Add(raised, rounder);
  const Vec rest = hn::Sub(raised, hn::Sub(rounded, rounder));
  const hn::RebindToUnsigned<Tag> bits;
  const Vec power = hn::BitCast(Tag(), hn::ShiftLeft<23>(hn::BitCast(bits, rounded)));
  return hn::Mul(polynomial(rest, series), power);
#endif
}

/// Beyond this, the normal distribution function is within 8e-8 of 0 or 1.
constexpr float kNormalLimit = 5.3F;

/// For |x| up to `kNormalLimit`, the normal distribution function is 1/2 + x times this, to within
/// 8e-8. It is a minimax fit of the form P(x^2) / Q(x^2).
HWY_INLINE Vec normal_slope(Vec x) {
  const Vec square = hn::Mul(x, x);
  const Vec p = polynomial(
      square, {6.26491602e-6F, 3.41628701e-4F, 5.69943682e-3F, 5.20709517e-2F, 0.398941826F});
  const Vec q = polynomial(
      square, {5.29834535e-7F, 1.22535945e-4F, 2.86351384e-3F, 3.8830077e-2F, 0.297181861F, 1.F});
  return hn::Div(p, q);
}

HWY_INLINE Vec gelu(Vec x) {
  const Vec limit = splat(kNormalLimit);
  const Vec t = hn::Min(x, limit);
  const Vec share = hn::MulAdd(t, normal_slope(t), splat(0.5F));
  return hn::IfThenZeroElse(hn::Lt(x, hn::Neg(limit)), hn::Mul(x, share));
}

HWY_INLINE Vec relu(Vec x) { return at_least(x, 0); }
HWY_INLINE Vec relu6(Vec x) { return clamped(x, 0, 6); }

/// Within 5e-7, and within 2e-6 of the value near 0.
HWY_INLINE Vec erf(Vec x) {
  const Vec t = hn::Mul(x, splat(1.41421356F));
  const Vec near = hn::Mul(hn::Add(t, t), normal_slope(t));
  return clamped(hn::IfThenElse(hn::Gt(hn::Abs(t), splat(kNormalLimit)), x, near), -1, 1);
}

/// Within 5e-7 of the value, and 0 below -87.
HWY_INLINE Vec sigmoid(Vec x) {
  const Vec power = exp_nonpositive(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, splat(0)), power, splat(1)), hn::Add(power, splat(1)));
}

/// Within 4e-7 of the value. Up to 9, where it rounds to 1, it is a minimax fit of the form
/// x P(x^2) / Q(x^2).
HWY_INLINE Vec tanh(Vec x) {
  const Vec square = hn::Mul(x, x);
  const Vec p =
      polynomial(square, {1.34195455e-8F, 2.06610675e-5F, 3.4989845e-3F, 0.133839712F, 1.F});
  const Vec q =
      polynomial(square, {7.80461733e-7F, 3.29101924e-4F, 2.58901622e-2F, 0.467172921F, 1.F});
  return clamped(hn::IfThenElse(hn::Gt(square, splat(81)), x, hn::Div(hn::Mul(x, p), q)), -1, 1);
}

HWY_INLINE Vec hard_sigmoid(Vec x) { return hn::Mul(relu6(hn::Add(x, splat(3))), splat(1.F / 6)); }

/// x times a share of it. A share of 0 gives 0 even for minus infinity.
HWY_INLINE Vec gated(Vec x, Vec share) {
  return hn::IfThenZeroElse(hn::Eq(share, splat(0)), hn::Mul(x, share));
}

/// (1 + tanh y) / 2 is the sigmoid of 2y, which does not cancel.
HWY_INLINE Vec gelu_tanh(Vec x) {
  return gated(x, sigmoid(hn::Mul(x, polynomial(hn::Mul(x, x), {0.0713548163F, 1.59576912F}))));
}

/// Calls `use(function)`, so that a loop inside `use` is compiled for each activation.
template <class Use>
HWY_INLINE auto with_activation(Activation activation, Use use) {
  switch (activation) {
    case Activation::relu:
      return use([](Vec x) HWY_ATTR { return relu(x); });
    case Activation::gelu:
      return use([](Vec x) HWY_ATTR { return gelu(x); });
    case Activation::gelu_tanh:
      return use([](Vec x) HWY_ATTR { return gelu_tanh(x); });
    case Activation::relu6:
      return use([](Vec x) HWY_ATTR { return relu6(x); });
    case Activation::sigmoid:
      return use([](Vec x) HWY_ATTR { return sigmoid(x); });
    case Activation::silu:
      return use([](Vec x) HWY_ATTR { return gated(x, sigmoid(x)); });
    case Activation::hard_sigmoid:
      return use([](Vec x) HWY_ATTR { return hard_sigmoid(x); });
    case Activation::hard_swish:
      return use([](Vec x) HWY_ATTR { return gated(x, hard_sigmoid(x)); });
    case Activation::tanh:
      return use([](Vec x) HWY_ATTR { return tanh(x); });
    case Activation::erf:
      return use([](Vec x) HWY_ATTR { return erf(x); });
    case Activation::sqrt:
      return use([](Vec x) HWY_ATTR { return hn::Sqrt(x); });
    case Activation::none:
      break;
  }
  return use([](Vec x) HWY_ATTR { return x; });
}

/// Leaves x as it is unless `is_clamp(activation)`.
HWY_INLINE Vec activated_if_clamp(Activation activation, Vec x) {
  if (activation == Activation::relu) return relu(x);
  return activation == Activation::relu6 ? relu6(x) : x;
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
