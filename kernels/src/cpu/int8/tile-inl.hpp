// The register tile of all int8 products.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

constexpr int kInt8Vectors = kTuning.nr_vectors;

HWY_INLINE Words broadcast_word(const std::byte* from) {
  int32_t word;
  std::memcpy(&word, from, sizeof word);
  return splat_word(word);
}

/// Makes the compiler read the object anew, and not hold it in registers that a tile needs.
HWY_INLINE void keep_in_memory(const void* object) { asm volatile("" : : "r"(object) : "memory"); }

template <int kVectors>
struct SumStore {
  HWY_INLINE explicit SumStore(const Int8Block& block)
      : sums(block.sums), stride(block.sums_stride) {}
  HWY_INLINE void operator()(Words (&sum)[kVectors], int64_t row, int64_t /*position*/) const {
    unrolled<kVectors>([&](int v)
                           HWY_ATTR { store_words(sum[v], sums + row * stride + v * kLanes); });
  }
  int32_t* sums;
  int64_t stride;
};

template <int kVectors>
struct FusedEpilogue : Finisher<Pass::calibrated, kVectors> {
  HWY_INLINE explicit FusedEpilogue(const Int8Block& block)
      : Finisher<Pass::calibrated, kVectors>(*block.epilogue, block.epilogue_column) {}
};

// GCC spills a sum for all of its life or not at all. An epilogue needs more registers than a tile
// leaves, so it gets copies of the sums, and reads its constants from memory.
template <class Sink, int kRows, int kVectors>
HWY_INLINE void drain(const Words (&sums)[kRows][kVectors], const Sink& sink, int64_t row) {
  Words copies[kRows][kVectors];
  _Pragma("GCC unroll 6") for (int r = 0; r < kRows; ++r) {
    _Pragma("GCC unroll 4") for (int v = 0; v < kVectors; ++v) {
      copies[r][v] = sums[r][v];
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
      asm volatile("vmovaps %1, %0" : "=v"(copies[r][v].raw) : "v"(sums[r][v].raw));
#elif HWY_TARGET == HWY_NEON
      asm volatile("mov %0.16b, %1.16b" : "=w"(copies[r][v].raw) : "w"(sums[r][v].raw));
#endif
    }
  }
  if (!std::is_same_v<Sink, SumStore<kVectors>>) keep_in_memory(&sink);
  _Pragma("GCC unroll 6") for (int r = 0; r < kRows; ++r) sink(copies[r], row + r, row + r);
}

template <class Dot, bool kDepthwise, class Sink, int kRows, int kVectors>
HWY_NOINLINE void multiply_tiles(Int8Block& block, int64_t first_row, int64_t tiles) {
  constexpr int64_t kVectorBytes = kLanes * kWordBytes / value_bytes(Dot::kA) * Dot::kWeightBytes;
  const Int8Block at = block;
  const int64_t word_stride = kDepthwise ? at.word_stride : kWordBytes;
  int32_t initial[kVectors * kLanes];
  for (int64_t i = 0; i < kVectors * kLanes; i += kLanes) {
    const Words zero = splat_word(-at.zero);
    store_words(at.zero == 0 ? zero : hn::Mul(load_words(at.column_sums + i), zero), initial + i);
  }
  const Sink sink(block);
  uintptr_t ahead = at.ahead;
  for (int64_t row = first_row; row < first_row + tiles * kRows; row += kRows) {
    keep_in_memory(initial);
    Words sums[kRows][kVectors];
    const std::byte* a[kRows];
    _Pragma("GCC unroll 6") for (int r = 0; r < kRows; ++r) {
      a[r] = at.a[row + r];
      for (int64_t i = 0; i < at.destination_bytes; i += 64) {
        __builtin_prefetch(at.destination + (row + r) * at.destination_stride + i);
      }
      _Pragma("GCC unroll 4") for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = load_words(initial + v * kLanes);
      }
    }
    const std::byte* b_row = at.panel;
    const int64_t* segment = at.segments.data();
    do {
      int64_t k = *segment + at.a_offset;
      const int64_t end = k + at.words * word_stride;
      do {
        if (!kDepthwise) __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
        Words b[kVectors];
        _Pragma("GCC unroll 4") for (int v = 0; v < kVectors; ++v) {
          b[v] = Dot::load_b(b_row + v * kVectorBytes);
        }
        _Pragma("GCC unroll 6") for (int r = 0; r < kRows; ++r) {
          const Words shared = broadcast_word(a[r] + k);
          _Pragma("GCC unroll 4") for (int v = 0; v < kVectors; ++v) {
            Dot::add(kDepthwise ? load_words(a[r] + k + v * kLanes * kWordBytes) : shared, b[v],
                     sums[r][v]);
          }
        }
        b_row += at.panel_step;
        ahead += at.ahead_step;
        k += word_stride;
      } while (k != end);
    } while (++segment != at.segments.data() + at.segments.size());
    drain(sums, sink, row);
  }
  block.ahead = ahead;
}

// Tiles have 6, 5 or 1 rows. A lone row takes a third as long as a whole tile, so the rows that are
// left over are taken from tiles of 6 where there are enough.
template <class Dot, bool kDepthwise, class Sink, int kVectors>
HWY_INLINE void multiply_rows(Int8Block& block) {
  // Winograd's tiles of one or two 7x7 images.
  if constexpr (Dot::kWeightBytes == 2 && !kDepthwise) {
    if (block.rows == 4 || block.rows == 8)
      return multiply_tiles<Dot, kDepthwise, Sink, 4, kVectors>(block, 0, block.rows / 4);
  }
  const int64_t tiles = divide_up(block.rows, kInt8TileRows);
  int64_t fives = tiles * kInt8TileRows - block.rows;
  if (fives > tiles) fives = block.rows % kInt8TileRows == 5 ? 1 : 0;
  const int64_t sixes = (block.rows - 5 * fives) / kInt8TileRows;
  const int64_t done = sixes * kInt8TileRows + 5 * fives;
  if (sixes > 0) multiply_tiles<Dot, kDepthwise, Sink, kInt8TileRows, kVectors>(block, 0, sixes);
  if (fives > 0)
    multiply_tiles<Dot, kDepthwise, Sink, 5, kVectors>(block, sixes * kInt8TileRows, fives);
  if (done < block.rows)
    multiply_tiles<Dot, kDepthwise, Sink, 1, kVectors>(block, done, block.rows - done);
}

template <class Dot, bool kDepthwise, int kVectors = kInt8Vectors>
void multiply_words(Int8Block& block) {
  if constexpr (kVectors > 1) {
    if (block.columns <= (kVectors - 1) * kLanes)
      return multiply_words<Dot, kDepthwise, kVectors - 1>(block);
  }
  if constexpr (Dot::kA != Conversion::widen) {
    if (block.epilogue)
      return multiply_rows<Dot, kDepthwise, FusedEpilogue<kVectors>, kVectors>(block);
  }
  multiply_rows<Dot, kDepthwise, SumStore<kVectors>, kVectors>(block);
}

template <class Dot>
constexpr Int8Format kFormat{Dot::kA, Dot::kWeightBytes, multiply_words<Dot, false>,
                             multiply_words<Dot, true>};

template <class Dot>
int64_t spin_dots(int64_t rounds) {
  constexpr int kSums = kInt8TileRows * kInt8Vectors;
  volatile int32_t opaque = 1;
  Words sums[kSums];
  unrolled<kSums>([&](int i) HWY_ATTR { sums[i] = splat_word(opaque); });
  const Words factor = splat_word(opaque);
  // Each sum is also a factor, or the compiler would multiply once. It is another's, to spare the
  // wait for it.
  for (int64_t round = 0; round < rounds; ++round) {
    unrolled<kSums>([&](int i) HWY_ATTR { Dot::add(sums[(i + 1) % kSums], factor, sums[i]); });
  }
  unrolled<kSums>([&](int i) HWY_ATTR { opaque = hn::GetLane(sums[i]); });
  return 2 * rounds * kSums * kLanes * kWordBytes / value_bytes(Dot::kA);
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
