// Attention's queries and softmax, with a query in each lane, so that nothing is summed across a
// vector.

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
inline void pack_queries(const QueryRows& given, float* panel) {
  const QueryRows at = given;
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

/// 2^x for x <= 0, within 3e-7 of the value; 0 below -126.5, and NaN for NaN.
HWY_INLINE Vec exp2_nonpositive(Vec x) {
  return exp2_by_series(
      x, {0.00132647352F, 0.00967151753F, 0.0555073377F, 0.24022242F, 0.693146978F, 1.F});
}

/// A panel of several cache lines gets one more, so that a query's scores do not crowd into a few
/// sets of L1.
constexpr int64_t kScoreStride = kPanelWidth + (kPanelWidth > kLineFloats ? kLineFloats : 0);

// For the queries whose scores start at `first`.
HWY_INLINE void softmax_of_lanes(const ScorePanel& panel, int64_t first) {
  float* const scores = panel.scores + first;
  const int64_t end = panel.keys * kScoreStride;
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
      panel.keys * kLanes, splat(kLowest),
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
  store(hn::Div(splat(1), total), panel.inverses + first);
}

inline void softmax_of_panel(const ScorePanel& panel) {
  for (int64_t first = 0; first < panel.queries; first += kLanes) softmax_of_lanes(panel, first);
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
