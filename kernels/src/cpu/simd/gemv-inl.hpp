// The product of a single row. It uses each weight once, so its speed is that of reading them, and
// it reads several panels side by side: a core fetches many streams faster than one.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

// `kRowPanels` in step, with their sums in registers. That takes the fewest instructions.
template <Access kAccess>
HWY_NOINLINE void multiply_row(const GemmBlock& block, int64_t column) {
  constexpr int64_t kWidth = Geometry<kAccess>::kColumns;
  constexpr int64_t kAhead = 8 * kPanelWidth;
  const int64_t stride = block.panel_stride;
  const float* const panel = panel_at<kAccess>(block, column);
  float bias[kRowPanels * kWidth];
  copy_bias(block, column, bias);
  Vec sums[kRowPanels][1][Geometry<kAccess>::kVectors];
  const auto for_each_panel = [&](const float* b, int64_t terms, auto body) HWY_ATTR {
    _Pragma("GCC unroll 4") for (int p = 0; p < kRowPanels; ++p, b += stride) {
      _Pragma("GCC unroll 16") for (int64_t i = 0; i < terms * kWidth; i += kLineFloats) {
        __builtin_prefetch(b + kAhead + i);
      }
      body(b, bias + p * kWidth, sums[p]);
    }
  };
  if constexpr (kAccess == Access::balanced) {
    for_each_panel(panel, 0, [&](const float* b, const float*, auto& tile) HWY_ATTR {
      start_balanced(block.row_scales, b, tile);
    });
    for_each_balanced_term<1>(
        block.a, panel, block.length,
        [&](const float* a, const float* rows) HWY_ATTR {
          for_each_panel(rows, 3, [&](const float* b, const float*, auto& tile) HWY_ATTR {
            multiply_triple(a, b, tile);
          });
        },
        [&](const float* a, const float* row) HWY_ATTR {
          for_each_panel(row, 1, [&](const float* b, const float*, auto& tile) HWY_ATTR {
            multiply_single(a, b, tile);
          });
        });
    for_each_panel(panel, 0, [&](const float* b, const float* first, auto& tile) HWY_ATTR {
      end_balanced(block.row_scales, b, first, tile);
    });
  } else {
    for_each_panel(panel, 0, [](const float*, const float* first, auto& tile) HWY_ATTR {
      for_each_sum(tile, [&](Vec& sum, int, int64_t c) HWY_ATTR { sum = load(first + c); });
    });
    const float* const a[1] = {block.a};
    for (int64_t k = 0, length = block.length; k < length; ++k) {
      for_each_panel(panel + k * kWidth, 1, [&](const float* b, const float*, auto& tile) HWY_ATTR {
        multiply_step(a, k, b, tile);
      });
    }
  }
  TilePosition at{.row = 0, .column = column};
  _Pragma("GCC unroll 4") for (auto& tile : sums) {
    finish(block, at, tile);
    at.column += kWidth;
  }
}

/// Adds a few terms of one panel to its sums in memory. It fetches as many, `ahead` rows on.
template <int kTerms, int kVectors>
HWY_INLINE void take_turn(const float* row, const float* b, int64_t ahead, float* saved) {
  constexpr int64_t kWidth = kVectors * kLanes;
  const float* const a[1] = {row};
  Vec sums[1][kVectors];
  for_each_sum(sums, [&](Vec& sum, int, int64_t c) HWY_ATTR { sum = load(saved + c); });
  _Pragma("GCC unroll 8") for (int k = 0; k < kTerms; ++k, b += kWidth) {
    fetch<kIntoL1, kWidth>(b + ahead * kWidth);
    multiply_step(a, k, b, sums);
  }
  for_each_sum(sums, [&](Vec& sum, int, int64_t c) HWY_ATTR { store(sum, saved + c); });
}

// More panels than there are registers for take turns. Each is one turn behind the panel before it:
// they mostly lie whole pages apart, so in step they would compete for a few sets of L1.
template <int kLastVectors>
HWY_NOINLINE void stream_row(const GemmBlock& block, int64_t column, int64_t panels) {
  // Eight cache lines. Longer turns are slower from main memory, and shorter ones from L3.
  constexpr int kTerms = std::min<int>(8 * kLineFloats / kPanelWidth, 8);
  const int64_t rows_ahead = divide_up(block.row_streams.rows_ahead, panels);
  const auto ahead_at = [rows_ahead, end = block.length - rows_ahead](int64_t k) {
    return k < end ? rows_ahead : 0;
  };
  const int64_t last = panels - 1;
  const int64_t turns = block.length / kTerms;
  const int64_t stride = block.panel_stride;
  const float* const a = block.a;
  const float* const first_panel = panel_at<Access::strided>(block, column);
  const float* const last_panel = panel_at<Access::strided>(block, column + last * kPanelWidth);
  const auto row_of = [&](int64_t p, int64_t k) {
    return first_panel + p * stride + k * kPanelWidth;
  };
  const auto last_row = [&](int64_t k) { return last_panel + k * kLastVectors * kLanes; };
  HWY_ALIGN float sums[kMostRowStreams][kPanelWidth];
  for (int64_t p = 0; p < panels; ++p) copy_bias(block, column + p * kPanelWidth, sums[p]);
  for (int64_t round = 0; round < turns + last; ++round) {
    int64_t p = std::max<int64_t>(round - turns + 1, 0);
    int64_t k = (round - p) * kTerms;
    for (const int64_t end = std::min(last, round + 1); p < end; ++p, k -= kTerms) {
      take_turn<kTerms, kTileVectors>(a + k, row_of(p, k), ahead_at(k), sums[p]);
    }
    if (round >= last) take_turn<kTerms, kLastVectors>(a + k, last_row(k), ahead_at(k), sums[last]);
  }
  for (int64_t k = turns * kTerms; k < block.length; ++k) {
    for (int64_t p = 0; p < last; ++p) take_turn<1, kTileVectors>(a + k, row_of(p, k), 0, sums[p]);
    take_turn<1, kLastVectors>(a + k, last_row(k), 0, sums[last]);
  }
  finish_from_memory(block, {.row = 0, .column = column}, sums[0], 1, panels * kPanelWidth);
}

/// By the number of vectors of the last panel, from 1.
constexpr auto kStreamedRows = []<int... kVector>(std::integer_sequence<int, kVector...>) {
  return std::array{stream_row<kVector + 1>...};
}(std::make_integer_sequence<int, kTileVectors>());

template <Access kAccess>
int64_t gemv(const GemmBlock& block) {
  using Tile = Geometry<kAccess>;
  if (!Tile::kBalanced && block.row_streams.panels > 0) {
    const Split groups(block.columns, kPanelWidth,
                       divide_up(block.columns, block.row_streams.panels * kPanelWidth));
    for (int64_t group = 0; group < groups.parts(); ++group) {
      const Range columns = groups[group];
      const int64_t panels = divide_up(columns.size(), kPanelWidth);
      const int64_t last = columns.begin + (panels - 1) * kPanelWidth;
      kStreamedRows[vectors_at<kAccess>(block, last) - 1](block, columns.begin, panels);
    }
    return block.columns;
  }
  // The panels must be equally wide, as balanced ones always are.
  const int64_t padded = round_up(block.columns, Tile::kBalanced ? Tile::kColumns : kLanes);
  int64_t column = 0;
  for (; column + kRowPanels * Tile::kColumns <= padded; column += kRowPanels * Tile::kColumns) {
    multiply_row<kAccess>(block, column);
  }
  return column;
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
