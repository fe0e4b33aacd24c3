// The register-tiled matrix product.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

using PlainQueue = PrefetchQueue<kTuning.spreads_prefetches>;

/// Where the next tile starts. Each moves it on.
struct TilePosition {
  int64_t row;
  int64_t column;
  const float* panel;
  /// What the sums start from: the bias of the panel's columns.
  const float* initial;
  PanelPrefetcher ahead;
  /// Two, or null.
  Prefetcher* prefetchers;
};

/// Calls `body(sum, address)` for each vector of a tile that lies at `row` in a matrix.
template <int kRows, int kVectors, class Float, class Body>
HWY_INLINE void for_each_place(Vec (&sums)[kRows][kVectors], Float* row, int64_t stride,
                               Body body) {
  _Pragma("GCC unroll 16") for (int r = 0; r < kRows; ++r, row += stride) {
    asm("" : "+r"(row));  // or GCC works out each vector's address beforehand, and spills them
    _Pragma("GCC unroll 4") for (int v = 0; v < kVectors; ++v) body(sums[r][v], row + v * kLanes);
  }
}

// The epilogue of a tile that is cut short by the last column, or whose activation needs many
// registers.
HWY_NOINLINE inline void finish_from_memory(const GemmBlock& block, const TilePosition& at,
                                            const float* sums, int rows, int64_t width) {
  const int64_t columns = std::min(width, block.columns - at.column);
  with_activation(block.activation, [&](auto function) HWY_ATTR {
    for (int r = 0; r < rows; ++r) {
      const int64_t offset = (at.row + r) * block.out_stride + at.column;
      for_each_vector(columns, [&](int64_t i, auto count) HWY_ATTR {
        Vec sum = load(sums + r * width + i);
        if (block.addend) sum = hn::Add(sum, load_some(block.addend + offset + i, count));
        store_some(function(sum), block.out + offset + i, count);
      });
    }
  });
}

template <int kRows, int kVectors>
HWY_INLINE void finish(const GemmBlock& block, const TilePosition& at,
                       Vec (&sums)[kRows][kVectors]) {
  constexpr int64_t kWidth = kVectors * kLanes;
  if (at.column + kWidth > block.columns || !is_clamp(block.activation)) {
    float spilled[kRows * kWidth];
    for_each_sum(
        sums, [&](Vec& sum, int r, int64_t c) HWY_ATTR { store(sum, spilled + r * kWidth + c); });
    return finish_from_memory(block, at, spilled, kRows, kWidth);
  }
  const int64_t stride = block.out_stride;
  const int64_t corner = at.row * stride + at.column;
  if (block.addend) {
    for_each_place(sums, block.addend + corner, stride, [](Vec& sum, const float* addend) HWY_ATTR {
      sum = hn::Add(sum, load(addend));
    });
  }
  if (block.activation != Activation::none) {
    for_each_sum(sums, [](Vec& sum, int, int64_t) HWY_ATTR { sum = relu(sum); });
  }
  if (block.activation == Activation::relu6) {
    for_each_sum(sums, [](Vec& sum, int, int64_t) HWY_ATTR { sum = at_most(sum, 6); });
  }
  for_each_place(sums, block.out + corner, stride,
                 [](Vec& sum, float* out) HWY_ATTR { store(sum, out); });
}

/// How a tile finds its rows of A. See `GemmBlock`.
enum class Access : uint8_t { strided, table, gathered, interleaved, balanced };

/// The largest tile of an access, the columns of its panels, and the bytes of a panel that it uses
/// in a round of its loop.
template <Access kAccess>
struct Geometry {
  static constexpr bool kBalanced = kAccess == Access::balanced;
  static constexpr int kRows = kBalanced ? kBalancedRows : kTileRows;
  static constexpr int kVectors = kBalanced ? kBalancedVectors : kTileVectors;
  static constexpr int64_t kLanesOfColumn = kAccess == Access::interleaved ? 2 : 1;
  static constexpr int64_t kColumns = kVectors * kLanes / kLanesOfColumn;
  static constexpr int64_t kStepTerms = kBalanced ? 3 : kDepthUnroll * kLanesOfColumn;
  static constexpr int kStreams = kBalanced ? 1 : kTuning.ahead_streams;
  static constexpr int64_t kStepBytes = kStepTerms * kColumns * sizeof(float);
};

template <int kRows, int kVectors>
HWY_INLINE void add_segment(const float* const (&a)[kRows], int64_t length, const float*& b,
                            PanelPrefetcher& ahead, PlainQueue& queue,
                            Vec (&sums)[kRows][kVectors]) {
  int64_t k = 0;
  for (; k + kDepthUnroll <= length; k += kDepthUnroll) {
    ahead.fetch_round<kTuning.ahead_streams>();
    queue.tick();
    _Pragma("GCC unroll 4") for (int u = 0; u < kDepthUnroll; ++u, b += kVectors * kLanes) {
      multiply_step(a, k + u, b, sums);
    }
  }
  for (; k < length; ++k, b += kVectors * kLanes) multiply_step(a, k, b, sums);
}

/// What the epilogue reads first.
HWY_INLINE const float* destination_of(const GemmBlock& block, const TilePosition& at) {
  return (block.addend ? block.addend : block.out) + at.row * block.out_stride + at.column;
}

template <int kRows>
HWY_INLINE void point_at_rows(const GemmBlock& block, int64_t first, const float* (&a)[kRows]) {
  a[0] = block.a + first * block.a_stride;
  _Pragma("GCC unroll 16") for (int r = 1; r < kRows; ++r) a[r] = a[r - 1] + block.a_stride;
}

template <Access kAccess, int kRows, int kVectors>
HWY_INLINE void sum_plain(const GemmBlock& block, const TilePosition& at, PanelPrefetcher& ahead,
                          PlainQueue& queue, Vec (&sums)[kRows][kVectors]) {
  const float* a[kRows];
  if constexpr (kAccess != Access::table) point_at_rows(block, at.row, a);
  for_each_sum(sums, [&](Vec& sum, int, int64_t c) HWY_ATTR { sum = load(at.initial + c); });
  const float* b = at.panel;
  if constexpr (kAccess == Access::strided) {
    add_segment(a, block.length, b, ahead, queue, sums);
  } else if constexpr (kAccess == Access::table) {
    for (int64_t segment = 0; segment < block.segments; ++segment) {
      _Pragma("GCC unroll 16") for (int r = 0; r < kRows; ++r) {
        a[r] = block.a_table[segment * block.rows + at.row + r] + block.a_offset;
      }
      add_segment(a, block.length, b, ahead, queue, sums);
    }
  } else {
    const int64_t* offset = block.a_offsets;
    for_each_term(
        block.length, [&]() HWY_ATTR { queue.tick(); },
        [&]() HWY_ATTR {
          multiply_step(a, *offset++, b, sums);
          b += kVectors * kLanes;
        });
  }
}

template <int kVectors, int kRows>
HWY_INLINE void sum_interleaved(const GemmBlock& block, const TilePosition& at, PlainQueue& queue,
                                Vec (&sums)[kRows][(kVectors + 1) / 2]) {
  const float* a[kRows];
  point_at_rows(block, at.row, a);
  Vec halves[kRows][kVectors];
  for_each_sum(halves, [](Vec& sum, int, int64_t) HWY_ATTR { sum = splat(0); });
  const float* b = at.panel;
  for (int64_t k = 0, length = block.length; k < length; k += kInterleavedTerms) {
    queue.tick();
    _Pragma("GCC unroll 4") for (int u = 0; u < kInterleavedTerms; u += 2, b += kVectors * kLanes) {
      multiply_interleaved(a, k + u, b, halves);
    }
  }
  end_interleaved(halves, at.initial, sums);
}

template <int kRows, int kVectors>
HWY_INLINE void sum_balanced(const GemmBlock& block, const TilePosition& at, PanelPrefetcher& ahead,
                             Vec (&sums)[kRows][kVectors]) {
  start_balanced(block.row_scales + at.row, at.panel, sums);
  const float* const first = block.a + at.row * block.length;
  const float* next_a = first + 3 * kLanes * kRows;
  const int64_t single_step = ahead.step / 3;
  // A row at a time: all at once, they would keep A and B from reaching L1.
  const int64_t stride = block.out_stride;
  const float* destination = destination_of(block, at);
  const float* const end = destination + (block.out_is_cached ? 0 : kRows * stride);
  for_each_balanced_term<kRows>(
      first, at.panel, block.length,
      [&](const float* a, const float* b) HWY_ATTR {
        ahead.fetch_round<1>();
        fetch<kIntoL1, 3 * kRows>(next_a);
        next_a += int64_t{3} * kRows;
        if (HWY_UNLIKELY(destination != end)) {
          fetch<kIntoL1, kVectors * kLanes>(destination);
          destination += stride;
        }
        multiply_triple(a, b, sums);
      },
      [&](const float* a, const float* b) HWY_ATTR {
        __builtin_prefetch(ahead.next, 0, 2);
        ahead.next += single_step;
        fetch<kIntoL1, kRows>(next_a);
        next_a += kRows;
        multiply_single(a, b, sums);
      });
  end_balanced(block.row_scales + at.row, at.panel, at.initial, sums);
}

template <Access kAccess, int kRows, int kVectors>
HWY_NOINLINE void multiply_tiles(const GemmBlock& block, TilePosition& at, int64_t tiles) {
  using Tile = Geometry<kAccess>;
  using Queue = std::conditional_t<Tile::kBalanced, PrefetchQueue<false>, PlainQueue>;
  constexpr int kSums = kAccess == Access::interleaved ? (kVectors + 1) / 2 : kVectors;
  for (; tiles > 0; --tiles, at.row += kRows) {
    typename Queue::Slots slots;
    Queue queue(slots);
    if (at.prefetchers != nullptr) {
      at.prefetchers[0].add_share(queue);
      at.prefetchers[1].add_share(queue);
    }
    if (!Tile::kBalanced && !block.out_is_cached) {
      const float* destination = destination_of(block, at);
      // A chunk may cover several rows of a narrow result.
      const bool is_narrow = kTuning.spreads_prefetches && kSums < kTileVectors;
      const int64_t step = is_narrow ? std::max(block.out_stride, kChunkFloats) : block.out_stride;
      _Pragma("GCC unroll 16") for (int r = 0; r < kRows; ++r, destination += step) {
        if (is_narrow && r * step >= kRows * block.out_stride) break;
        queue.template push<kIntoL1>(destination);
      }
    }
    queue.spread_over(block.segments * (block.length / Tile::kStepTerms));
    Vec sums[kRows][kSums];
    PanelPrefetcher ahead = at.ahead;
    if constexpr (kAccess == Access::balanced) {
      sum_balanced(block, at, ahead, sums);
    } else if constexpr (kAccess == Access::interleaved) {
      sum_interleaved<kVectors>(block, at, queue, sums);
    } else {
      sum_plain<kAccess>(block, at, ahead, queue, sums);
    }
    at.ahead.next = ahead.next;
    finish(block, at, sums);
  }
}

/// Of the columns from `first` on, with zeros past the last, or if there is no bias.
template <int64_t kColumns>
HWY_INLINE void copy_bias(const GemmBlock& block, int64_t first, float (&to)[kColumns]) {
  _Pragma("GCC unroll 4") for (int64_t c = 0; c < kColumns; c += kLanes) {
    const int64_t left = block.columns - first - c;
    const bool has_bias = block.bias != nullptr && left > 0;
    store(has_bias ? load_some(block.bias + first + c, left) : splat(0), to + c);
  }
}

/// The vectors that the block has in the panel that starts at `column`.
template <Access kAccess>
HWY_INLINE int64_t vectors_at(const GemmBlock& block, int64_t column) {
  using Tile = Geometry<kAccess>;
  return divide_up(std::min(block.columns - column, Tile::kColumns) * Tile::kLanesOfColumn, kLanes);
}

/// The block's first row in that panel, or after the last one the next block's.
template <Access kAccess>
HWY_INLINE const float* panel_at(const GemmBlock& block, int64_t column) {
  using Tile = Geometry<kAccess>;
  if (column >= block.columns) return block.next_panel;
  const int64_t vectors = Tile::kBalanced ? Tile::kVectors : vectors_at<kAccess>(block, column);
  return block.panels + column / Tile::kColumns * block.panel_stride +
         block.panel_row * vectors * kLanes;
}

using TileFunction = void (*)(const GemmBlock&, TilePosition&, int64_t);

template <Access kAccess, int kVectors>
constexpr auto kTilesOfWidth = []<int... kRow>(std::integer_sequence<int, kRow...>) {
  return std::array<TileFunction, sizeof...(kRow)>{multiply_tiles<kAccess, kRow + 1, kVectors>...};
}(std::make_integer_sequence<int, Geometry<kAccess>::kRows>());

/// By the number of vectors from 1, and the number of rows from 1.
template <Access kAccess>
constexpr auto kTiles = []<int... kVector>(std::integer_sequence<int, kVector...>) {
  return std::array{kTilesOfWidth<kAccess, kVector + 1>...};
}(std::make_integer_sequence<int, Geometry<kAccess>::kVectors>());

/// Does the first columns of a block of one row, and returns how many. See gemv-inl.hpp.
template <Access kAccess>
int64_t gemv(const GemmBlock& block);

// Panel by panel, so that a panel is read from memory once and then from cache by each tile. The
// tiles meanwhile fetch the next panel between them.
template <Access kAccess>
void multiply_panels(const GemmBlock& block) {
  using Tile = Geometry<kAccess>;
  int64_t first_column = 0;
  if constexpr (kAccess == Access::strided || kAccess == Access::balanced) {
    if (block.rows == 1) first_column = gemv<kAccess>(block);
  }
  const RowTiles<Tile::kRows> tiles(block.rows);
  const int64_t panels = divide_up(block.columns, Tile::kColumns);
  Prefetcher prefetchers[] = {{block.prefetch[0], tiles.count * panels},
                              {block.prefetch[1], tiles.count * panels}};
  const bool prefetches = block.prefetch[0].elements + block.prefetch[1].elements > 0;
  const int64_t step = divide_up(
      std::min(kTuning.ahead_lines * kCacheLineBytes, divide_up(Tile::kStepBytes, tiles.count)),
      Tile::kStreams);
  const int64_t gap =
      block.segments * block.length * Tile::kColumns * int64_t{sizeof(float)} / Tile::kStreams;
  float initial[round_up(Tile::kColumns, kLanes)];
  TilePosition at{.column = first_column,
                  .panel = panel_at<kAccess>(block, first_column),
                  .initial = initial,
                  .prefetchers = prefetches ? prefetchers : nullptr};
  for (; at.column < block.columns; at.column += Tile::kColumns) {
    const float* next = panel_at<kAccess>(block, at.column + Tile::kColumns);
    copy_bias(block, at.column, initial);
    for (int64_t c = 0; block.bias != nullptr && c < Tile::kColumns; c += kLineFloats) {
      __builtin_prefetch(block.bias + at.column + Tile::kColumns + c);
    }
    at.row = 0;
    at.ahead = {reinterpret_cast<const char*>(next ? next : at.panel), next ? step : 0, gap};
    const auto& multiply = kTiles<kAccess>[vectors_at<kAccess>(block, at.column) - 1];
    if (tiles.taller > 0) multiply[tiles.least_rows](block, at, tiles.taller);
    multiply[tiles.least_rows - 1](block, at, tiles.count - tiles.taller);
    at.panel = next;
  }
}

template <bool kInterleaves>
void gemm(const GemmBlock& block) {
  if (block.row_scales) return multiply_panels<Access::balanced>(block);
  if (block.a_table) return multiply_panels<Access::table>(block);
  if (block.a_offsets) return multiply_panels<Access::gathered>(block);
  if constexpr (kInterleaves) {
    if (block.interleaved) return multiply_panels<Access::interleaved>(block);
  }
  multiply_panels<Access::strided>(block);
}

// As many independent sums as a tile has. A single chain would measure the latency instead.
inline int64_t spin_multiply_adds(int64_t rounds) {
  volatile float opaque = 1.0F;
  Vec sums[kTileRows][kTileVectors];
  for_each_sum(sums, [&](Vec& sum, int, int64_t) HWY_ATTR { sum = splat(opaque); });
  const Vec factor = splat(opaque / 2);
  const Vec term = splat(opaque);
  for (int64_t round = 0; round < rounds; ++round) {
    for_each_sum(sums,
                 [&](Vec& sum, int, int64_t) HWY_ATTR { sum = hn::MulAdd(sum, factor, term); });
  }
  for_each_sum(sums, [&](Vec& sum, int, int64_t) HWY_ATTR { opaque = sum_of(sum); });
  return 2 * rounds * kTileRows * kPanelWidth;
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
