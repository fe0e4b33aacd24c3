// The arithmetic of a register tile: plain, with two terms interleaved, and by the fast inner
// product of balance.hpp.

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

/// Returns the address, and moves it on. GCC would work out all those of a tile beforehand, and
/// spill them.
template <class Float>
HWY_INLINE Float* step_from(Float*& address, int64_t stride) {
  asm("" : "+r"(address));
  return std::exchange(address, address + stride);
}

/// The terms of one round of a tile's loop.
constexpr int64_t kDepthUnroll = 4;

/// Calls `term()` so many times, and `round()` before each whole round of them.
template <class Round, class Term>
HWY_INLINE void for_each_term(int64_t terms, Round round, Term term) {
  _Pragma("GCC unroll 1") for (int64_t left = terms / kDepthUnroll; left > 0; --left) {
    round();
    _Pragma("GCC unroll 4") for (int u = 0; u < kDepthUnroll; ++u) term();
  }
  _Pragma("GCC unroll 1") for (int64_t left = terms % kDepthUnroll; left > 0; --left) term();
}

/// Calls `body(sum, row, column)` for each vector of a tile.
template <int kRows, int kVectors, class Body>
HWY_INLINE void for_each_sum(Vec (&sums)[kRows][kVectors], Body body) {
  _Pragma("GCC unroll 16") for (int r = 0; r < kRows; ++r) {
    _Pragma("GCC unroll 4") for (int v = 0; v < kVectors; ++v) body(sums[r][v], r, v * kLanes);
  }
}

/// Rows are shared out evenly, because a last tile of one or two rows would take nearly as long as
/// a full one. The first `taller` tiles have one row more than `least_rows`.
template <int kMostRows>
struct RowTiles {
  explicit RowTiles(int64_t rows)
      : count(divide_up(rows, kMostRows)), least_rows(rows / count), taller(rows % count) {}
  int64_t count;
  int64_t least_rows;
  int64_t taller;
};

// The terms k and k + 1, in the even and the odd lanes.
template <int kRows, int kVectors>
HWY_INLINE void multiply_interleaved(const float* const (&a)[kRows], int64_t k, const float* b_row,
                                     Vec (&sums)[kRows][kVectors]) {
  Vec b[kVectors];
  _Pragma("GCC unroll 4") for (int v = 0; v < kVectors; ++v) b[v] = load(b_row + v * kLanes);
  _Pragma("GCC unroll 16") for (int r = 0; r < kRows; ++r) {
    const Vec values = splat_pair(a[r] + k);
    _Pragma("GCC unroll 4") for (int v = 0; v < kVectors; ++v) {
      accumulate(values, b[v], sums[r][v]);
    }
  }
}

template <int kRows, int kVectors>
HWY_INLINE void end_interleaved(const Vec (&halves)[kRows][kVectors], const float* bias,
                                Vec (&sums)[kRows][(kVectors + 1) / 2]) {
  for_each_sum(sums, [&](Vec& sum, int r, int64_t c) HWY_ATTR {
    const int64_t v = 2 * c / kLanes;
    sum = hn::Add(add_pairs(halves[r][v], halves[r][std::min<int64_t>(v + 1, kVectors - 1)]),
                  load(bias + c));
  });
}

constexpr int kBalancedRows = kTuning.balanced_mr;
constexpr int64_t kBalancedWidth = kBalancedVectors * kLanes;

// A tile's balanced rows take turns, a vector each. With `accumulate`, GCC would copy each sum to
// and fro in the loop of single terms.
template <int kRows, int kVectors>
HWY_INLINE void multiply_single(const float* a, const float* b_row, Vec (&sums)[kRows][kVectors]) {
  for_each_sum(sums, [&](Vec& sum, int r, int64_t c) HWY_ATTR {
    sum = hn::MulAdd(splat(a[r * kLanes]), load(b_row + c), sum);
  });
}

// A pair and a single term give the adders and the multipliers equal work.
template <int kRows, int kVectors>
HWY_INLINE void multiply_triple(const float* a, const float* b_rows, Vec (&sums)[kRows][kVectors]) {
  Vec b[2][kVectors];
  _Pragma("GCC unroll 4") for (int v = 0; v < kVectors; ++v) {
    b[0][v] = load(b_rows + v * kLanes);
    b[1][v] = load(b_rows + kBalancedWidth + v * kLanes);
  }
  _Pragma("GCC unroll 16") for (int r = 0; r < kRows; ++r) {
    const Vec first = splat(a[r * kLanes]);
    const Vec second = splat(a[(kRows + r) * kLanes]);
    _Pragma("GCC unroll 4") for (int v = 0; v < kVectors; ++v) {
      accumulate(hn::Add(first, b[1][v]), hn::Add(second, b[0][v]), sums[r][v]);
    }
  }
  const float* rows[kRows];
  _Pragma("GCC unroll 16") for (int r = 0; r < kRows; ++r) rows[r] = a + (2 * kRows + r) * kLanes;
  multiply_step(rows, 0, b_rows + 2 * kBalancedWidth, sums);
}

/// Calls `triple(a, b)` and `single(a, b)` for the terms of a balanced block, in the order of B.
template <int kRows, class Triple, class Single>
HWY_INLINE void for_each_balanced_term(const float* a, const float* panel, int64_t length,
                                       Triple triple, Single single) {
  const float* b = panel + kBalancedHeaderRows * kBalancedWidth;
  for (; length >= 3 * kLanes; length -= 3 * kLanes, a += 3 * kLanes * kRows) {
    _Pragma("GCC unroll 1") for (int64_t i = 0; i < kLanes; ++i, b += 3 * kBalancedWidth) {
      triple(a + i, b);
    }
  }
  for (int64_t i = 0; i < length; ++i, b += kBalancedWidth) {
    single(a + (i < kLanes ? i : i + (kRows - 1) * kLanes), b);
  }
}

template <int kRows, int kVectors>
HWY_INLINE void start_balanced(const RowScale* scales, const float* panel,
                               Vec (&sums)[kRows][kVectors]) {
  for_each_sum(sums, [&](Vec& sum, int r, int64_t c) HWY_ATTR {
    sum = hn::Add(load(panel + kBalancedWidth + c), splat(scales[r].correction));
  });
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
