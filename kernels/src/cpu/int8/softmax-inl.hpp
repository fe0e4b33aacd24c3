// Attention's softmax, between its two int8 products.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

/// 2^x for x <= 0, within 1.1e-4 of the value, which is far below a step of u8. NaN for NaN.
HWY_INLINE Vec rough_exp2(Vec x) {
  return exp2_by_series(at_most(x, 0), {0.0550089F, 0.2422110F, 0.6932829F, 1.F});
}

// Each pass takes all the rows, so that none waits for the sum or the maximum of its own lanes.
inline void softmax_of_sums(const Int8Softmax& softmax) {
  constexpr float kMasked = -std::numeric_limits<float>::infinity();
  const Int8Softmax at = softmax;
  const auto row_of = [&](int64_t r) {
    return reinterpret_cast<float*>(at.sums + r * at.sums_stride);
  };
  float tops[Int8Softmax::kMostRows];
  for (int64_t r = 0; r < at.rows; ++r) {
    const Vec scale = splat(at.query_scales[r] * at.terms.scale);
    const float* mask = at.terms.mask.values ? at.terms.mask.values + r * at.mask_stride : nullptr;
    Vec top = splat(kMasked);
    for_each_vector(at.keys, [&](int64_t i, auto count) HWY_ATTR {
      Vec score =
          hn::Mul(hn::Mul(as_floats(load_words(row_of(r) + i)), load(at.key_scales + i)), scale);
      if (mask)
        score = hn::Add(score, at.terms.mask.repeated ? splat(*mask) : load_some(mask + i, count));
      if (count < kLanes) score = hn::IfThenElse(hn::FirstN(Tag(), count), score, splat(kMasked));
      top = hn::Max(top, score);
      store(score, row_of(r) + i);
    });
    tops[r] = hn::GetLane(largest_lane(top));
  }
  // NaN if the scale of a value is, and otherwise 0.
  Vec spoiled = splat(0);
  for (int64_t i = 0; i < at.keys; i += kLanes)
    spoiled = hn::MulAdd(load(at.value_scales + i), splat(0), spoiled);
  for (int64_t r = 0; r < at.rows; ++r) {
    const bool blank = at.terms.zeros_if_all_masked && tops[r] == kMasked;
    const Vec top = splat(blank ? 0 : tops[r]);
    Vec total = spoiled;
    Vec largest = splat(0x1p-110F);
    float* const row = row_of(r);
    for (int64_t i = 0; i < at.keys; i += kLanes) {
      const Vec power =
          rough_exp2(hn::Mul(hn::Sub(load(row + i), top), splat(std::numbers::log2e_v<float>)));
      const Vec weight = hn::Mul(power, load(at.value_scales + i));
      total = hn::Add(total, power);
      largest = hn::Max(largest, weight);
      store(weight, row + i);
    }
    tops[r] = hn::GetLane(largest_lane(largest)) / 255;
    at.out_scales[r] = blank ? sum_of(total) : tops[r] / sum_of(total);
  }
  const Narrower narrow(0);
  for (int64_t r = 0; r < at.rows; ++r) {
    const Vec inverse = splat(1 / tops[r]);
    narrow.row(at.out + r * at.out_stride, round_up(at.keys, kLanes),
               [&](int64_t i, int64_t) HWY_ATTR { return hn::Mul(load(row_of(r) + i), inverse); });
  }
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
