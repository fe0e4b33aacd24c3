// The arithmetic of a register tile: plain, and by the fast inner product of balance.hpp.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

constexpr int kTileRows = kTuning.mr;
constexpr int kTileVectors = kTuning.nr_vectors;
constexpr int64_t kPanelWidth = kTileVectors * kLanes;

// sum += a * b. Given the intrinsic, GCC picks forms that overwrite a factor, so the sums wander
// between registers until one is spilled, which costs a tenth of the speed.
HWY_INLINE void accumulate(Vec a, Vec b, Vec& sum) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  auto raw = sum.raw;  // an array whose element is an operand would stay in memory
  asm("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
  sum.raw = raw;
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

template <int kRows, int kVectors>
HWY_INLINE void multiply_step(const float* const (&a)[kRows], int64_t k, const float* b_row,
                              Vec (&sums)[kRows][kVectors]) {
  Vec b[kVectors];
  _Pragma("GCC unroll 4") for (int v = 0; v < kVectors; ++v) b[v] = load(b_row + v * kLanes);
  _Pragma("GCC unroll 16") for (int r = 0; r < kRows; ++r) {
    const Vec value = splat(a[r][k]);
    _Pragma("GCC unroll 4") for (int v = 0; v < kVectors; ++v) {
      accumulate(value, b[v], sums[r][v]);
    }
  }
}

/// Calls `body(sum, row, column)` for each vector of a tile.
template <int kRows, int kVectors, class Body>
HWY_INLINE void for_each_sum(Vec (&sums)[kRows][kVectors], Body body) {
  _Pragma("GCC unroll 16") for (int r = 0; r < kRows; ++r) {
    _Pragma("GCC unroll 4") for (int v = 0; v < kVectors; ++v) body(sums[r][v], r, v * kLanes);
  }
}

// The fast inner product of the terms k and k + 1, for the vectors from `kFirst` to `kEnd`.
template <int kFirst, int kEnd, int kRows, int kVectors>
HWY_INLINE void multiply_pair(const float* const (&a)[kRows], int64_t k, const float* b_rows,
                              Vec (&sums)[kRows][kVectors]) {
  // Keeps the compiler from holding A's values for the other vectors, which would spill sums.
  asm volatile("" ::: "memory");
  Vec b[2][kVectors];
  _Pragma("GCC unroll 4") for (int v = kFirst; v < kEnd; ++v) {
    b[0][v] = load(b_rows + v * kLanes);
    b[1][v] = load(b_rows + kPanelWidth + v * kLanes);
  }
  _Pragma("GCC unroll 16") for (int r = 0; r < kRows; ++r) {
    const Vec first = splat(a[r][k]);
    const Vec second = splat(a[r][k + 1]);
    _Pragma("GCC unroll 4") for (int v = kFirst; v < kEnd; ++v) {
      accumulate(hn::Add(first, b[1][v]), hn::Add(second, b[0][v]), sums[r][v]);
    }
  }
}

template <int kRows, int kVectors>
HWY_INLINE void start_balanced(const RowScale* scales, const float* panel,
                               Vec (&sums)[kRows][kVectors]) {
  for_each_sum(sums, [&](Vec& sum, int r, int64_t c) HWY_ATTR {
    sum = hn::Add(load(panel + kPanelWidth + c), splat(scales[r].correction));
  });
}

// Four terms. The registers hold a pair's rows of B for half a panel. A plain step follows each
// half, so that adders and multipliers both have work.
template <int kRows, int kVectors>
HWY_INLINE void balanced_steps(const float* const (&a)[kRows], int64_t k, const float* b,
                               Vec (&sums)[kRows][kVectors]) {
  constexpr int kHalf = std::min(kVectors, kTileVectors / 2);
  multiply_pair<0, kHalf>(a, k, b, sums);
  multiply_step(a, k + 2, b + 2 * kPanelWidth, sums);
  multiply_pair<kHalf, kVectors>(a, k, b, sums);
  multiply_step(a, k + 3, b + 3 * kPanelWidth, sums);
}

template <int kRows, int kVectors>
HWY_INLINE void end_balanced(const RowScale* scales, const float* panel, const float* bias,
                             Vec (&sums)[kRows][kVectors]) {
  for_each_sum(sums, [&](Vec& sum, int r, int64_t c) HWY_ATTR {
    sum = hn::MulAdd(sum, hn::Mul(load(panel + c), splat(scales[r].size)), load(bias + c));
  });
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
