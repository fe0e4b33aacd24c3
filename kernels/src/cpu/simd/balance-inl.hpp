// The rows of A for the fast inner product. See balance.hpp.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

// Copies a row times its factors, to vectors that lie `stride` apart, and returns its size: the
// geometric mean of its largest and its mean magnitude. That is near its root mean square, whether
// it is dense or sparse, and needs no squares, which could overflow. It is a power of two, or 0.
HWY_INLINE float copy_factored(const GemmBlock& block, int64_t row, const float* factors,
                               float share, float* out, int64_t stride) {
  constexpr uint32_t kUnit = 1 << 23;
  constexpr uint32_t kLargest = std::bit_cast<uint32_t>(0x1p126F);
  Vec top = splat(0);
  Vec total = splat(0);
  for (int64_t segment = 0; segment < block.segments; ++segment, factors += block.length) {
    const float* a = block.a_table ? block.a_table[segment * block.rows + row] + block.a_offset
                                   : block.a + row * block.a_stride;
    _Pragma("GCC unroll 2") for (int64_t i = 0; i < block.length; i += kLanes, out += stride) {
      const Vec value = hn::Mul(load(a + i), load(factors + i));
      top = hn::Max(top, hn::Abs(value));
      total = hn::Add(total, hn::Abs(value));
      store(value, out);
    }
  }
  // A float's bits are about its logarithm.
  const float largest = hn::GetLane(largest_lane(top));
  const uint32_t middle =
      std::bit_cast<uint32_t>(largest) / 2 + std::bit_cast<uint32_t>(sum_of(total) * share) / 2;
  return largest == 0 ? 0
                      : std::bit_cast<float>(std::clamp(middle / kUnit * kUnit, kUnit, kLargest));
}

// Divides a row by its size, and returns its sum of -x0 x1.
HWY_INLINE float scale_row(float* row, int64_t stride, int64_t depth, float size) {
  constexpr uint32_t kOne = std::bit_cast<uint32_t>(1.0F);
  const Vec inverse = splat(std::bit_cast<float>(2 * kOne - std::bit_cast<uint32_t>(size)));
  const auto scale = [&](float* at) HWY_ATTR {
    const Vec value = hn::Mul(load(at), inverse);
    store(value, at);
    return value;
  };
  Vec products = splat(0);
  for (; depth >= 3 * kLanes; depth -= 3 * kLanes, row += 3 * stride) {
    products = hn::NegMulAdd(scale(row), scale(row + stride), products);
    scale(row + 2 * stride);
  }
  for (; depth > 0; depth -= kLanes, row += stride) scale(row);
  return sum_of(products);
}

inline void balance_rows(const GemmBlock& given, const float* factors, float* out,
                         RowScale* scales) {
  const GemmBlock block = given;
  const int64_t depth = block.segments * block.length;
  const float share = 1 / static_cast<float>(depth);
  const RowTiles<kBalancedRows> tiles(block.rows);
  for (int64_t tile = 0, row = 0; tile < tiles.count; ++tile) {
    const int64_t rows = tiles.least_rows + (tile < tiles.taller ? 1 : 0);
    for (int64_t r = 0; r < rows; ++r) {
      scales[row + r].size =
          copy_factored(block, row + r, factors, share, out + r * kLanes, rows * kLanes);
    }
    for (int64_t r = 0; r < rows; ++r, ++row) {
      scales[row].correction = scale_row(out + r * kLanes, rows * kLanes, depth, scales[row].size);
    }
    out += rows * depth;
  }
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
