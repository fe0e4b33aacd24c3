// The register-tiled matrix product.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

constexpr int64_t kDepthUnroll = 4;
constexpr int64_t kCacheLineBytes = 64;
constexpr int64_t kLineFloats = kCacheLineBytes / sizeof(float);

// Fetches a range into L2, a share at a time.
class Prefetcher {
 public:
  Prefetcher(const PrefetchRange& range, int64_t shares)
      : next_(reinterpret_cast<uintptr_t>(range.first)),
        end_(next_ + range.elements * sizeof(float)),
        share_bytes_(range.elements == 0 ? 0 : divide_up(range.elements, shares) * sizeof(float)),
        due_(next_) {}

  HWY_INLINE void fetch_share() {
    for (due_ = std::min(due_ + share_bytes_, end_); next_ < due_; next_ += kCacheLineBytes) {
      __builtin_prefetch(reinterpret_cast<const void*>(next_), 0, 2);
    }
  }

 private:
  uintptr_t next_;
  uintptr_t end_;
  uintptr_t share_bytes_;
  uintptr_t due_;
};

/// Where the next tile starts. Each moves it on.
struct TilePosition {
  int64_t row;
  int64_t column;
  const float* panel;
  /// What the sums start from: the bias of the panel's columns.
  const float* initial;
  /// In the next panel, and the advance for each unrolled step.
  const char* ahead;
  int64_t ahead_step;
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
                                            const float* sums, int rows) {
  const int64_t columns = std::min(kPanelWidth, block.columns - at.column);
  with_activation(block.activation, [&](auto function) HWY_ATTR {
    for (int r = 0; r < rows; ++r) {
      const int64_t offset = (at.row + r) * block.out_stride + at.column;
      for_each_vector(columns, [&](int64_t i, auto count) HWY_ATTR {
        Vec sum = load(sums + r * kPanelWidth + i);
        if (block.addend) sum = hn::Add(sum, load_some(block.addend + offset + i, count));
        store_some(function(sum), block.out + offset + i, count);
      });
    }
  });
}

template <int kRows, int kVectors>
HWY_INLINE void finish(const GemmBlock& block, const TilePosition& at,
                       Vec (&sums)[kRows][kVectors]) {
  if (at.column + kVectors * kLanes > block.columns || !is_clamp(block.activation)) {
    float spilled[kRows * kPanelWidth];
    for_each_sum(sums, [&](Vec& sum, int r, int64_t c)
                           HWY_ATTR { store(sum, spilled + r * kPanelWidth + c); });
    return finish_from_memory(block, at, spilled, kRows);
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
enum class Access : uint8_t { strided, table, gathered, balanced };

HWY_INLINE void fetch_ahead(const char*& ahead, int64_t step) {
  __builtin_prefetch(ahead, 0, 2);
  if (kTuning.ahead_lines > 1 && HWY_UNLIKELY(step > kCacheLineBytes)) {
    _Pragma("GCC unroll 1") for (int64_t offset = kCacheLineBytes; offset < step;
                                 offset += kCacheLineBytes) {
      __builtin_prefetch(ahead + offset, 0, 2);
    }
  }
  ahead += step;
}

template <int kRows, int kVectors>
HWY_INLINE void add_segment(const float* const (&a)[kRows], int64_t length, const float*& b,
                            const char*& ahead, int64_t ahead_step, Vec (&sums)[kRows][kVectors]) {
  int64_t k = 0;
  for (; k + kDepthUnroll <= length; k += kDepthUnroll) {
    fetch_ahead(ahead, ahead_step);
    _Pragma("GCC unroll 4") for (int u = 0; u < kDepthUnroll; ++u, b += kPanelWidth) {
      multiply_step(a, k + u, b, sums);
    }
  }
  for (; k < length; ++k, b += kPanelWidth) multiply_step(a, k, b, sums);
}

template <Access kAccess, int kRows, int kVectors>
HWY_NOINLINE void multiply_tiles(const GemmBlock& block, TilePosition& at, int64_t tiles) {
  for (; tiles > 0; --tiles, at.row += kRows) {
    if (at.prefetchers != nullptr) {
      at.prefetchers[0].fetch_share();
      at.prefetchers[1].fetch_share();
    }
    const float* destination =
        (block.addend ? block.addend : block.out) + at.row * block.out_stride + at.column;
    if (!block.out_is_cached) {
      _Pragma("GCC unroll 16") for (int r = 0; r < kRows; ++r, destination += block.out_stride) {
        for (int64_t c = 0; c < kVectors * kLanes; c += kLineFloats) {
          __builtin_prefetch(destination + c);
        }
      }
    }
    const float* a[kRows];
    if constexpr (kAccess != Access::table) {
      a[0] = block.a + at.row * block.a_stride;
      _Pragma("GCC unroll 16") for (int r = 1; r < kRows; ++r) a[r] = a[r - 1] + block.a_stride;
    }
    Vec sums[kRows][kVectors];
    for_each_sum(sums, [&](Vec& sum, int, int64_t c) HWY_ATTR { sum = load(at.initial + c); });

    const float* b = at.panel;
    const char* ahead = at.ahead;
    if constexpr (kAccess == Access::strided) {
      add_segment(a, block.length, b, ahead, at.ahead_step, sums);
    } else if constexpr (kAccess == Access::balanced) {
      start_balanced(block.row_scales + at.row, at.panel, sums);
      b += kBalancedHeaderRows * kPanelWidth;
      for (int64_t k = 0, length = block.length, step = at.ahead_step; k < length;
           k += 4, b += 4 * kPanelWidth) {
        fetch_ahead(ahead, step);
        balanced_steps(a, k, b, sums);
      }
      end_balanced(block.row_scales + at.row, at.panel, at.initial, sums);
    } else if constexpr (kAccess == Access::table) {
      for (int64_t segment = 0; segment < block.segments; ++segment) {
        _Pragma("GCC unroll 16") for (int r = 0; r < kRows; ++r) {
          a[r] = block.a_table[segment * block.rows + at.row + r] + block.a_offset;
        }
        add_segment(a, block.length, b, ahead, at.ahead_step, sums);
      }
    } else {
      const int64_t b_stride = block.b_stride;
      const int64_t* offset = block.a_offsets;
      const int64_t* const end = offset + block.length;
      _Pragma("GCC unroll 2") for (; offset != end; ++offset, b += b_stride) {
        multiply_step(a, *offset, b, sums);
      }
    }
    at.ahead = ahead;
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

// A single row uses each weight once. Several panels at a time give it enough sums that none waits
// for the last, and enough streams to keep memory busy.
template <bool kBalanced>
HWY_NOINLINE void multiply_row(const GemmBlock& block, TilePosition at) {
  constexpr int64_t kRowsAhead = 8;
  constexpr int64_t kTerms = kBalanced ? 4 : 1;
  const int64_t stride = block.panel_stride;
  float bias[kRowPanels * kPanelWidth];
  copy_bias(block, at.column, bias);
  Vec sums[kRowPanels][1][kTileVectors];
  _Pragma("GCC unroll 4") for (int p = 0; p < kRowPanels; ++p) {
    for_each_sum(sums[p], [&](Vec& sum, int, int64_t c)
                              HWY_ATTR { sum = load(bias + p * kPanelWidth + c); });
    if (kBalanced) start_balanced(block.row_scales, at.panel + p * stride, sums[p]);
  }
  const float* const a[1] = {block.a};
  const float* b = at.panel + (kBalanced ? kBalancedHeaderRows * kPanelWidth : 0);
  for (int64_t k = 0, length = block.length; k < length; k += kTerms, b += kTerms * kPanelWidth) {
    _Pragma("GCC unroll 4") for (int p = 0; p < kRowPanels; ++p) {
      _Pragma("GCC unroll 16") for (int64_t i = 0; i < kTerms * kPanelWidth; i += kLineFloats) {
        __builtin_prefetch(b + p * stride + kRowsAhead * kPanelWidth + i);
      }
      kBalanced ? balanced_steps(a, k, b + p * stride, sums[p])
                : multiply_step(a, k, b + p * stride, sums[p]);
    }
  }
  _Pragma("GCC unroll 4") for (int p = 0; kBalanced && p < kRowPanels; ++p) {
    end_balanced(block.row_scales, at.panel + p * stride, bias + p * kPanelWidth, sums[p]);
  }
  _Pragma("GCC unroll 4") for (auto& tile : sums) {
    finish(block, at, tile);
    at.column += kPanelWidth;
  }
}

using TileFunction = void (*)(const GemmBlock&, TilePosition&, int64_t);

template <int kVectors>
constexpr auto kTilesOfWidth = []<int... kRow>(std::integer_sequence<int, kRow...>) {
  using ByRows = std::array<TileFunction, kTileRows>;
  return std::array{ByRows{multiply_tiles<Access::strided, kRow + 1, kVectors>...},
                    ByRows{multiply_tiles<Access::table, kRow + 1, kVectors>...},
                    ByRows{multiply_tiles<Access::gathered, kRow + 1, kVectors>...},
                    ByRows{multiply_tiles<Access::balanced, kRow + 1, kVectors>...}};
}(std::make_integer_sequence<int, kTileRows>());

/// By the number of vectors from 1, the access, and the number of rows from 1.
constexpr auto kTiles = []<int... kVector>(std::integer_sequence<int, kVector...>) {
  return std::array{kTilesOfWidth<kVector + 1>...};
}(std::make_integer_sequence<int, kTileVectors>());

// Panel by panel, so that a panel is read from memory once and then from cache by each tile. The
// tiles meanwhile fetch the next panel between them. Rows are shared out evenly, because a last
// tile of one or two rows would take nearly as long as a full one.
inline void gemm(const GemmBlock& block) {
  const int64_t tiles = divide_up(block.rows, kTileRows);
  const int64_t least_rows = block.rows / tiles;
  const int64_t taller_tiles = block.rows % tiles;
  constexpr int64_t kStepBytes = kDepthUnroll * kPanelWidth * sizeof(float);
  const Access access = block.row_scales  ? Access::balanced
                        : block.a_table   ? Access::table
                        : block.a_offsets ? Access::gathered
                                          : Access::strided;

  const int64_t calls = tiles * divide_up(block.columns, kPanelWidth);
  Prefetcher prefetchers[] = {{block.prefetch[0], calls}, {block.prefetch[1], calls}};
  const bool prefetches = block.prefetch[0].elements + block.prefetch[1].elements > 0;
  float initial[kPanelWidth];
  TilePosition at{
      .column = 0,
      .panel = block.panels,
      .initial = initial,
      .ahead_step = std::min(kTuning.ahead_lines * kCacheLineBytes, divide_up(kStepBytes, tiles)),
      .prefetchers = prefetches ? prefetchers : nullptr};
  if (block.rows == 1 && (access == Access::strided || access == Access::balanced)) {
    for (; at.column + (kRowPanels - 1) * kPanelWidth < block.columns;
         at.column += kRowPanels * kPanelWidth) {
      (block.row_scales ? multiply_row<true> : multiply_row<false>)(block, at);
      at.panel += kRowPanels * block.panel_stride;
    }
  }
  for (; at.column < block.columns; at.column += kPanelWidth) {
    const int64_t columns = block.columns - at.column;
    const float* next = columns <= kPanelWidth ? block.next_panel : at.panel + block.panel_stride;
    copy_bias(block, at.column, initial);
    at.row = 0;
    at.ahead = reinterpret_cast<const char*>(next ? next : at.panel);
    const auto& multiply =
        kTiles[divide_up(std::min(columns, kPanelWidth), kLanes) - 1][static_cast<size_t>(access)];
    if (taller_tiles > 0) multiply[least_rows](block, at, taller_tiles);
    multiply[least_rows - 1](block, at, tiles - taller_tiles);
    at.panel = next;
  }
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
