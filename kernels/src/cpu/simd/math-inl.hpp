// Vector functions. Like the other *-inl.hpp files, this has no include guard: simd_kernels.cpp
// includes it once for each target.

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
  float lanes[kLanes];
  for (int64_t i = 0; i < kLanes; ++i) lanes[i] = i < count ? from[i] : filler;
  return load(lanes);
}

HWY_INLINE void store_some(Vec value, float* to, int64_t count) {
  if (count >= kLanes) return store(value, to);
  float lanes[kLanes];
  store(value, lanes);
  for (int64_t i = 0; i < kLanes; ++i) {
    if (i < count) to[i] = lanes[i];
  }
}

HWY_INLINE float sum_of(Vec lanes) { return hn::GetLane(hn::SumOfLanes(Tag(), lanes)); }

/// Unlike the CPU's maximum, this keeps a NaN from either side.
HWY_INLINE Vec larger(Vec a, Vec b) {
  return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
}

/// The highest power comes first.
template <size_t kCount>
HWY_INLINE Vec polynomial(Vec x, const float (&coefficients)[kCount]) {
  Vec sum = splat(coefficients[0]);
  for (size_t i = 1; i < kCount; ++i) sum = hn::MulAdd(sum, x, splat(coefficients[i]));
  return sum;
}

/// e^x for x <= 0, within 3e-7 of the value; 0 below -87, and NaN for NaN.
HWY_INLINE Vec exp_nonpositive(Vec x) {
  // x = n ln 2 + r. Adding this constant rounds to an integer, and leaves the exponent field of
  // 2^n in the low bits. ln 2 comes in two parts so that the first product is exact.
  const Vec rounder = splat(0x1.8p23F + 127);
  const Vec rounded = hn::MulAdd(x, splat(1.44269504F), rounder);
  const Vec n = hn::Sub(rounded, rounder);
  const Vec r = hn::MulAdd(n, splat(-1.42860677e-6F), hn::MulAdd(n, splat(-0x1.62e4p-1F), x));
  const hn::RebindToUnsigned<Tag> bits;
  const Vec power = hn::BitCast(Tag(), hn::ShiftLeft<23>(hn::BitCast(bits, rounded)));
  const Vec series = polynomial(r, {1.F / 720, 1.F / 120, 1.F / 24, 1.F / 6, 0.5F, 1.F, 1.F});
  return hn::IfThenZeroElse(hn::Lt(x, splat(-87.0F)), hn::Mul(series, power));
}

/// x times the normal distribution function, which is 1/2 + x P(x^2) / Q(x^2) to within 8e-8
/// (a minimax fit) for |x| up to 5.3, and is that close to 0 or 1 beyond.
HWY_INLINE Vec gelu(Vec x) {
  const Vec limit = splat(5.3F);
  const Vec t = hn::Min(x, limit);
  const Vec square = hn::Mul(t, t);
  const Vec p = polynomial(
      square, {6.26491602e-6F, 3.41628701e-4F, 5.69943682e-3F, 5.20709517e-2F, 0.398941826F});
  const Vec q = polynomial(
      square, {5.29834535e-7F, 1.22535945e-4F, 2.86351384e-3F, 3.8830077e-2F, 0.297181861F, 1.F});
  const Vec share = hn::MulAdd(t, hn::Div(p, q), splat(0.5F));
  return hn::IfThenZeroElse(hn::Lt(x, hn::Neg(limit)), hn::Mul(x, share));
}

HWY_INLINE Vec relu(Vec x) { return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(Tag())), x); }

HWY_INLINE Vec activated(Activation activation, Vec x) {
  if (activation == Activation::relu) return relu(x);
  return activation == Activation::gelu ? gelu(x) : x;
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
