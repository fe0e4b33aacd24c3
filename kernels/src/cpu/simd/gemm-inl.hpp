// The register-tiled matrix product.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

constexpr int kTileRows = kTuning.mr;
constexpr int kTileVectors = kTuning.nr_vectors;
constexpr int64_t kPanelWidth = kTileVectors * kLanes;
constexpr int64_t kDepthUnroll = 4;
constexpr int64_t kCacheLineBytes = 64;

struct TilePosition {
  int64_t row;
  int64_t column;
  const float* panel;
  /// The share of the next panel that this tile fetches, and its advance per unrolled step.
  const char* ahead;
  int64_t ahead_step;
};

// sum += a * b. Given the intrinsic, GCC picks forms that overwrite a factor, so the sums wander
// between registers until one is spilled, which costs a tenth of the speed.
HWY_INLINE void accumulate(Vec a, Vec b, Vec& sum) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  asm("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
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
        if (block.bias) sum = hn::Add(sum, load_some(block.bias + at.column + i, count));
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
  if (block.bias) {
    for_each_sum(sums, [bias = block.bias + at.column](Vec& sum, int, int64_t c)
                           HWY_ATTR { sum = hn::Add(sum, load(bias + c)); });
  }
  if (block.addend) {
    for_each_sum(sums, [=, addend = block.addend + corner](Vec& sum, int r, int64_t c)
                           HWY_ATTR { sum = hn::Add(sum, load(addend + r * stride + c)); });
  }
  if (block.activation == Activation::relu) {
    for_each_sum(sums, [](Vec& sum, int, int64_t) HWY_ATTR { sum = relu(sum); });
  } else if (block.activation == Activation::relu6) {
    for_each_sum(sums, [](Vec& sum, int, int64_t) HWY_ATTR { sum = relu6(sum); });
  }
  for_each_sum(sums, [=, out = block.out + corner](Vec& sum, int r, int64_t c)
                         HWY_ATTR { store(sum, out + r * stride + c); });
}

template <int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const GemmBlock& block, const TilePosition& at) {
  const float* const destination = (block.addend ? block.addend : block.out) + at.column;
  for (int r = 0; r < kRows; ++r) {
    for (int64_t c = 0; c < kVectors * kLanes; c += kCacheLineBytes / sizeof(float)) {
      __builtin_prefetch(destination + (at.row + r) * block.out_stride + c);
    }
  }
  Vec sums[kRows][kVectors];
  for_each_sum(sums, [](Vec& sum, int, int64_t) HWY_ATTR { sum = hn::Zero(Tag()); });

  const float* b = at.panel;
  const char* ahead = at.ahead;
  const int64_t ahead_step = at.ahead_step;
  const int64_t length = block.length;
  for (int64_t segment = 0; segment < block.segments; ++segment) {
    const float* a[kRows];
    _Pragma("GCC unroll 16") for (int r = 0; r < kRows; ++r) {
      a[r] = block.a_table ? block.a_table[segment * block.rows + at.row + r] + block.a_offset
                           : block.a + (at.row + r) * block.a_stride;
    }
    int64_t k = 0;
    for (; k + kDepthUnroll <= length; k += kDepthUnroll, ahead += ahead_step) {
      __builtin_prefetch(ahead, 0, 2);
      _Pragma("GCC unroll 4") for (int u = 0; u < kDepthUnroll; ++u, b += kPanelWidth) {
        multiply_step(a, k + u, b, sums);
      }
    }
    for (; k < length; ++k, b += kPanelWidth) multiply_step(a, k, b, sums);
  }
  finish(block, at, sums);
}

// Fetches a range into L2, a share at a time.
class Prefetcher {
 public:
  Prefetcher(const PrefetchRange& range, int64_t shares)
      : next_(reinterpret_cast<uintptr_t>(range.first)),
        end_(next_ + range.elements * sizeof(float)),
        share_bytes_(range.elements == 0 ? 0 : divide_up(range.elements, shares) * sizeof(float)),
        due_(next_) {}

  void fetch_share() {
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

using TileFunction = void (*)(const GemmBlock&, const TilePosition&);

/// By the number of rows, from 1.
template <int kVectors>
constexpr auto kTiles = []<int... kRow>(std::integer_sequence<int, kRow...>) {
  return std::array<TileFunction, kTileRows>{multiply_tile<kRow + 1, kVectors>...};
}(std::make_integer_sequence<int, kTileRows>());

// Panel by panel, so that a panel is read from memory once and then from cache by each tile. The
// tiles meanwhile fetch the next panel between them. Rows are shared out evenly, because a last
// tile of one or two rows would take nearly as long as a full one.
inline void gemm(const GemmBlock& block) {
  const int64_t tiles = divide_up(block.rows, kTileRows);
  const int64_t least_rows = block.rows / tiles;
  const int64_t taller_tiles = block.rows % tiles;
  constexpr int64_t kStepBytes = kDepthUnroll * kPanelWidth * sizeof(float);
  const int64_t ahead_step = std::min(kCacheLineBytes, divide_up(kStepBytes, tiles));
  const int64_t share_bytes = block.segments * block.length / kDepthUnroll * ahead_step;

  const int64_t calls = tiles * divide_up(block.columns, kPanelWidth);
  Prefetcher prefetchers[] = {{block.prefetch[0], calls}, {block.prefetch[1], calls}};

  const float* panel = block.panels;
  for (int64_t column = 0; column < block.columns; column += kPanelWidth) {
    const bool last = column + kPanelWidth >= block.columns;
    const float* next = last ? block.next_panel : panel + block.panel_stride;
    TilePosition at{0, column, panel, reinterpret_cast<const char*>(next ? next : panel),
                    ahead_step};
    const bool narrow = block.columns - column <= kPanelWidth / 2;
    const auto& multiply = narrow ? kTiles<kTileVectors / 2> : kTiles<kTileVectors>;
    for (int64_t tile = 0; tile < tiles; ++tile, at.ahead += share_bytes) {
      const int64_t rows = least_rows + (tile < taller_tiles ? 1 : 0);
      for (Prefetcher& prefetcher : prefetchers) prefetcher.fetch_share();
      multiply[rows - 1](block, at);
      at.row += rows;
    }
    panel = next;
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
