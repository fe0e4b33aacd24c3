// Attention for a panel of queries. The scores have a query in each lane, so that the softmax sums
// nothing across a vector. The products are so short that they have tiles without the general
// one's options.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

// Each round moves one bit of an element's lane into its row.
template <class V>
HWY_INLINE void transpose(V (&rows)[kLanes]) {
  if constexpr (sizeof(V) > sizeof(float)) {
    _Pragma("GCC unroll 4") for (int64_t round = 1; round < kLanes; round *= 2) {
      V next[kLanes];
      _Pragma("GCC unroll 8") for (int64_t i = 0; i < kLanes / 2; ++i) {
        next[i] = ConcatEven(Tag(), rows[2 * i + 1], rows[2 * i]);
        next[kLanes / 2 + i] = ConcatOdd(Tag(), rows[2 * i + 1], rows[2 * i]);
      }
      _Pragma("GCC unroll 16") for (int64_t i = 0; i < kLanes; ++i) rows[i] = next[i];
    }
  }
}

// The last vector is filled with the last query.
inline void pack_queries(const TokenRows<const float> at, float* panel) {
  for (int64_t first = 0; first < at.count; first += kLanes) {
    for_each_vector(at.depth, [&](int64_t k, auto count) HWY_ATTR {
      Vec rows[kLanes];
      const float* row = at.first + first * at.stride + k;
      _Pragma("GCC unroll 16") for (int64_t i = 0; i < kLanes; ++i) {
        rows[i] = load_some(row, count);
        if (first + i + 1 < at.count) row += at.stride;
      }
      transpose(rows);
      _Pragma("GCC unroll 16") for (int64_t i = 0; i < kLanes; ++i) {
        if (i < count) store(rows[i], panel + (k + i) * kPanelWidth + first);
      }
    });
  }
}

/// 2^x for x from -126 to 0, within 3e-7 of the value; 0 far below, and NaN for NaN.
HWY_INLINE Vec exp2_nonpositive(Vec x) {
  return exp2_by_series(
      x, {0.00132647352F, 0.00967151753F, 0.0555073377F, 0.24022242F, 0.693146978F, 1.F});
}

/// A panel of several cache lines gets one more, so that a query's scores do not crowd into a few
/// sets of L1.
constexpr int64_t kScoreStride = kPanelWidth + (kPanelWidth > kLineFloats ? kLineFloats : 0);

// A last tile that is cut short repeats the last key.
template <int kVectors>
HWY_NOINLINE void score_keys(const AttentionPanel& panel, LinePrefetcher& shared) {
  LinePrefetcher prefetcher = shared;  // which can then live in registers
  const auto [first, count, depth, stride] = panel.keys;
  const float* const last = first + (count - 1) * stride;
  const float* key = first;
  float* const end = panel.scores + count * kScoreStride;
  for (float* scores = panel.scores; scores < end; scores += kTileRows * kScoreStride) {
    const float* a[kTileRows];
    _Pragma("GCC unroll 16") for (const float*& row : a) {
      row = key;
      key = key == last ? last : key + stride;
    }
    Vec sums[kTileRows][kVectors];
    for_each_sum(sums, [](Vec& sum, int, int64_t) HWY_ATTR { sum = splat(0); });
    const float* b = panel.packed_queries;
    int64_t k = 0;
    for_each_term(
        depth, [&]() HWY_ATTR { prefetcher.tick(); },
        [&]() HWY_ATTR {
          multiply_step(a, k++, b, sums);
          b += kPanelWidth;
        });
    for_each_sum(sums, [&](Vec& sum, int r, int64_t c)
                           HWY_ATTR { store(sum, scores + r * kScoreStride + c); });
  }
  shared = prefetcher;
}

// Makes the scores of the queries from `first` on their softmax, but for the factors that it
// returns.
HWY_INLINE Vec softmax_of_lanes(const AttentionPanel& panel, int64_t first) {
  float* const scores = panel.scores + first;
  const int64_t end = panel.keys.count * kScoreStride;
  float scale = panel.terms.scale;
  if (const float* mask = panel.terms.mask.values) {
    const int64_t step = panel.mask_is_panel ? kPanelWidth : panel.terms.mask.repeated ? 0 : 1;
    const bool by_lane = panel.mask_is_panel;
    for (int64_t i = 0; i < end; i += kScoreStride, mask += step) {
      const Vec term = by_lane ? load(mask + first) : splat(*mask);
      store(hn::MulAdd(load(scores + i), splat(scale), term), scores + i);
    }
    scale = 1;
  }
  // A NaN that this maximum misses still reaches the sum.
  Vec top = fold(
      panel.keys.count * kLanes, splat(kLowest),
      [=](int64_t i, int64_t) HWY_ATTR { return load(scores + i * (kScoreStride / kLanes)); },
      [](Vec a, Vec b) HWY_ATTR { return hn::Max(a, b); });
  Vec total = splat(0);
  if (panel.terms.zeros_if_all_masked) {
    const auto blank = hn::Eq(top, splat(kLowest));
    top = hn::IfThenZeroElse(blank, top);
    total = hn::IfThenElseZero(blank, splat(1));
  }
  // In pieces, because each float addition to a large total rounds.
  constexpr int64_t kPiece = 256 * kScoreStride;
  const Vec factor = splat(scale * std::numbers::log2e_v<float>);
  for (int64_t piece = 0; piece < end; piece += kPiece) {
    Vec sum = splat(0);
    for (int64_t i = piece; i < std::min(piece + kPiece, end); i += kScoreStride) {
      const Vec power = exp2_nonpositive(hn::Mul(hn::Sub(load(scores + i), top), factor));
      sum = hn::Add(sum, power);
      store(power, scores + i);
    }
    total = hn::Add(total, sum);
  }
  return hn::Div(splat(1), total);
}

/// Where the next tile of the result starts.
struct ValuePosition {
  int64_t query;
  int64_t column;
  const float* values;
  const float* factors;
};

template <int kRows, int kVectors>
HWY_NOINLINE void weigh_values(const AttentionPanel& panel, ValuePosition& at, int64_t tiles,
                               LinePrefetcher& shared) {
  LinePrefetcher prefetcher = shared;
  const int64_t stride = panel.value_stride;
  for (; tiles > 0; --tiles, at.query += kRows) {
    Vec sums[kRows][kVectors];
    for_each_sum(sums, [](Vec& sum, int, int64_t) HWY_ATTR { sum = splat(0); });
    const float* scores = panel.scores + at.query;
    const float* b = at.values;
    for_each_term(
        panel.keys.count, [&]() HWY_ATTR { prefetcher.tick(); },
        [&]() HWY_ATTR {
          const float* a[kRows];
          _Pragma("GCC unroll 16") for (int r = 0; r < kRows; ++r) a[r] = scores + r;
          // The CPU does not follow rows that lie pages apart. Fetching more than a line is slower.
          __builtin_prefetch(b + 8 * stride);
          multiply_step(a, 0, step_from(b, stride), sums);
          scores += kScoreStride;
        });
    float* out = panel.out.first + at.query * panel.out.stride + at.column;
    const int64_t columns = panel.out.depth - at.column;
    for_each_sum(sums, [&](Vec& sum, int r, int64_t c) HWY_ATTR {
      const int64_t count = c + kLanes < kVectors * kLanes ? kLanes : columns - c;
      store_some(hn::Mul(sum, splat(at.factors[at.query + r])), out + r * panel.out.stride + c,
                 count);
    });
  }
  shared = prefetcher;
}

template <int kVectors>
constexpr auto kValueTiles = []<int... kRow>(std::integer_sequence<int, kRow...>) {
  return std::array{weigh_values<kRow + 1, kVectors>...};
}(std::make_integer_sequence<int, kTileRows>());

/// By the number of vectors from 1.
constexpr auto kAttentionTiles = []<int... kVector>(std::integer_sequence<int, kVector...>) {
  return std::array{std::pair(&score_keys<kVector + 1>, kValueTiles<kVector + 1>)...};
}(std::make_integer_sequence<int, kTileVectors>());

inline void attend(const AttentionPanel& panel) {
  const int64_t queries = panel.queries.count;
  LinePrefetcher prefetcher(panel.prefetch);
  pack_queries(panel.queries, panel.packed_queries);
  kAttentionTiles[divide_up(queries, kLanes) - 1].first(panel, prefetcher);
  float factors[kPanelWidth];
  for (int64_t first = 0; first < queries; first += kLanes) {
    store(softmax_of_lanes(panel, first), factors + first);
  }
  const RowTiles<kTileRows> tiles(queries);
  for (int64_t column = 0; column < panel.out.depth; column += kPanelWidth) {
    const int64_t columns = std::min(panel.out.depth - column, kPanelWidth);
    const auto& weigh = kAttentionTiles[divide_up(columns, kLanes) - 1].second;
    ValuePosition at{0, column, panel.values + column / kPanelWidth * panel.value_panel_stride,
                     factors};
    if (tiles.taller > 0) weigh[tiles.least_rows](panel, at, tiles.taller, prefetcher);
    weigh[tiles.least_rows - 1](panel, at, tiles.count - tiles.taller, prefetcher);
  }
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
