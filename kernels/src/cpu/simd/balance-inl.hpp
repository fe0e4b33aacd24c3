// The rows of A for the fast inner product. See balance.hpp.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

/// Calls `body(value, index)` for each vector of a row of A, times its factors.
template <class Body>
HWY_INLINE void for_each_factored(const GemmBlock& block, int64_t row, const float* factors,
                                  Body body) {
  const int64_t length = block.length;
  for (int64_t segment = 0, k = 0; segment < block.segments; ++segment) {
    const float* a = block.a_table ? block.a_table[segment * block.rows + row] + block.a_offset
                                   : block.a + row * block.a_stride;
    for (int64_t i = 0; i < length; i += kLanes, k += kLanes) {
      body(hn::Mul(load(a + i), load(factors + k)), k);
    }
  }
}

// A row's size is the geometric mean of its largest and its mean magnitude. That is near its root
// mean square, whether it is dense or sparse, and needs no squares, which could overflow.
inline void balance_rows(const GemmBlock& given, const float* factors, float* out,
                         RowScale* scales) {
  constexpr uint32_t kOne = std::bit_cast<uint32_t>(1.0F);
  constexpr uint32_t kUnit = 1 << 23;
  static constexpr std::array<float, 16> kFirstOfPairs = {-1, 0, 0, 0, -1, 0, 0, 0,
                                                          -1, 0, 0, 0, -1, 0, 0, 0};
  const GemmBlock block = given;
  const int64_t depth = block.segments * block.length;
  const float share = 1 / static_cast<float>(depth);
  for (int64_t row = 0; row < block.rows; ++row, out += depth) {
    Vec top = splat(0);
    Vec total = splat(0);
    for_each_factored(block, row, factors, [&](Vec value, int64_t k) HWY_ATTR {
      top = hn::Max(top, hn::Abs(value));
      total = hn::Add(total, hn::Abs(value));
      store(value, out + k);
    });
    // A float's bits are about its logarithm.
    const float largest = hn::GetLane(largest_lane(top));
    const uint32_t middle =
        std::bit_cast<uint32_t>(largest) / 2 + std::bit_cast<uint32_t>(sum_of(total) * share) / 2;
    const uint32_t size = std::clamp(middle / kUnit * kUnit, kUnit, 2 * kOne - kUnit);
    const Vec inverse = splat(std::bit_cast<float>(2 * kOne - size));
    const Vec products = fold(
        depth, splat(0),
        [=](int64_t k, int64_t) HWY_ATTR {
          const Vec value = hn::Mul(load(out + k), inverse);
          store(value, out + k);
#if HWY_TARGET == HWY_SCALAR
          return k % 4 == 1 ? hn::Mul(value, load(out + k - 1)) : splat(0);
#else
          return hn::Mul(value, hn::Reverse2(Tag(), value));
#endif
        },
        [](Vec a, Vec b) HWY_ATTR { return hn::Add(a, b); });
    scales[row] = {largest == 0 ? 0 : std::bit_cast<float>(size),
                   sum_of(hn::Mul(products, load(kFirstOfPairs.data())))};
  }
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
