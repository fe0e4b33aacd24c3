// The tile and block sizes of the tuned kernels, one value for each SIMD target. MR, NR, MC and KC
// mean what they do in BLIS. The defaults were measured on AMD Zen 3 (32 KiB L1, 512 KiB L2 a
// core). On another CPU the blocks follow its L2.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "tenscope/detail/system.hpp"

namespace tenscope::detail::cpu {

inline constexpr int kMostRowStreams = 16;

/// How a product of one row reads weights that come from beyond L2.
struct RowStreams {
  /// The most that take turns. With 0, it takes `kRowPanels` in step, as it does from L2.
  int panels = 0;
  /// The rows that it prefetches, in all those panels together.
  int rows_ahead = 0;
};

struct Tuning {
  /// The L2 of a core that the blocks suit.
  int64_t l2_bytes = 512 << 10;
  int64_t last_cache_bytes = 32 << 20;
  /// The register tile: MR rows by NR columns, which are this many vectors. It must leave registers
  /// for a row of B and a value of A.
  int mr = 6;
  int nr_vectors = 2;
  /// Whether a product that fills at most half a panel takes two terms at a time, in neighbouring
  /// lanes.
  bool interleaves = false;
  /// The most cache lines of the next panel that a tile fetches for each few terms.
  int ahead_lines = 1;
  /// The parts of that panel that it fetches side by side, each a stream for the CPU's prefetcher.
  int ahead_streams = 1;
  /// Where they go, as `__builtin_prefetch` has it: 2 is L2, and 3 is L1.
  int ahead_locality = 2;
  /// Whether a tile fetches its result and the next block during its loop, or else before it.
  bool spreads_prefetches = false;
  /// For a model whose weights fit the last cache, and for a larger one.
  RowStreams cache_streams{};
  RowStreams memory_streams{};
  /// KC: the most depth that a tile sums before it writes its result. A panel must not crowd L2.
  /// It streams from there faster than the tile can use it, so blocks that fit L1 only add passes
  /// over the result.
  int64_t kc = 4096;
  /// MC: rows of A per block, as many as keep this many elements in L2, but at least `least_mc`,
  /// which repays reading a panel of B from memory.
  int64_t a_block_elements = 200'000;
  int64_t least_mc = 204;
  /// Weights of up to this many elements stay in L2 themselves, so MC is `short_mc`.
  int64_t small_weight_elements = 65536;
  int64_t short_mc = 48;
  /// The most of the next block's result that is prefetched. More would push the panels out of L2.
  int64_t most_prefetch_elements = 32768;
  /// Enough that a thread that is held up costs little.
  int64_t tasks_per_thread = 16;

  /// For the selector: the FLOPs that take as long as one more byte of weights from main memory.
  double flops_per_byte = 4;

  /// For the selector: the time of the fast inner product's tile over the plain one's. Where adders
  /// share their ports with the multipliers, it does four operations in place of three.
  double inner_product_cost = 4. / 3;
  /// The rows of that tile, which is two vectors wide. It needs eight registers beside its sums.
  int balanced_mr = 4;
  /// Its KC, which the packed weights depend on, and the elements of a balanced block of A.
  int64_t balanced_kc = 768;
  int64_t balanced_block_elements = 160'000;
  /// Each task balances its rows anew, so it takes this many columns if the rows go round.
  int64_t balanced_task_columns = 256;
  int64_t balanced_tasks_per_thread = 4;

  /// Winograd: the transformed input of a block, while the weights are few enough to stay in cache.
  int64_t winograd_block_elements = 65536;
  int64_t winograd_small_weight_elements = 262'144;
  /// The tiles of a block whose weights come from memory.
  int64_t winograd_streaming_tiles = 54;
  /// The output channels whose sums are in cache at once.
  int64_t winograd_columns = 64;
  /// Whether a tile fetches their place from L2 before it stores them.
  bool winograd_prefetches_sums = false;
  /// The input channels whose weights are transformed at once, where they are kept small.
  int64_t winograd_compact_depth = 256;

  /// Stems and separable convolutions go line by line from this width on, where a line is enough
  /// rows for a product, and while each thread gets this many lines, which repay those that two
  /// both compute.
  int64_t least_fused_width = 14;
  int64_t least_fused_lines = 4;
  /// The pixels of a band of an inverted residual block. From 84 to 168 they are within 1%.
  int64_t band_pixels = 112;

  /// Two 1x1 convolutions run together if the tensor between them is this large, and so likely to
  /// come from main memory.
  int64_t least_paired_bytes = 8 << 20;

  /// The pixels of a line of a stem whose Winograd products are in cache at once.
  int64_t stem_pixels = 56;

  // The int8 kernels' were measured on AMD Zen 4 (32 KiB L1, 1 MiB L2 a core).

  /// The bytes of A in a block, which stays in L2 while the weights pass. Weights that stay there
  /// themselves take short blocks.
  int64_t int8_block_bytes = 256 << 10;
  int64_t int8_small_weight_bytes = 256 << 10;
  int64_t int8_short_block_bytes = 24 << 10;
  /// The interleaved input of a depthwise block. One that fits L1 is 2% slower on MobileNetV2.
  int64_t int8_depthwise_block_bytes = 48 << 10;
  /// Threads share out the rows if each gets this many, and otherwise the columns.
  int64_t int8_least_thread_rows = 64;
  /// The tiles whose transformed input and products are in L2 at once.
  int64_t int8_winograd_tiles = 30;
  /// The channels whose weights are transformed at once, into L1. At most 226. Measured on Zen 3.
  int64_t int8_winograd_channels = 128;

  /// For a model with so many weights, which the threads share out.
  RowStreams row_streams(int64_t weight_bytes, int threads) const;

  /// With the blocks that live in L2 scaled to another, by the nearest power of two.
  Tuning for_l2(int64_t bytes) const;
};

/// Unset if the system does not say.
std::optional<int64_t> l2_bytes_per_core(std::span<const CacheLevel> caches);

inline constexpr Tuning kAvx2Tuning{};
/// Measured on Ice Lake, with AVX-512 left unused.
inline constexpr Tuning kIntelAvx2Tuning{.memory_streams = {kMostRowStreams, 384}};
inline constexpr Tuning kSse4Tuning{};
inline constexpr Tuning kPortableTuning{};
/// Measured on Intel Ice Lake (48 KiB L1, 1.25 MiB L2 a core). Its panels are four times as wide as
/// AVX2's, and its arithmetic is cheaper beside its memory. At 16 FLOPs a byte and not 8,
/// Winograd takes smaller tiles at batch 1, and ResNet-18 gains 5%. With 96 rows ahead and not 32,
/// a product of one row is a tenth faster from main memory, and nearly as much slower from L3.
inline constexpr Tuning kAvx512Tuning{.l2_bytes = 1280 << 10,
                                      .nr_vectors = 4,
                                      .interleaves = true,
                                      .ahead_lines = 8,
                                      .ahead_streams = 2,
                                      .ahead_locality = 3,
                                      .spreads_prefetches = true,
                                      .cache_streams = {kMostRowStreams, 32},
                                      .memory_streams = {kMostRowStreams, 96},
                                      .kc = 768,
                                      .flops_per_byte = 16,
                                      .balanced_mr = 12,
                                      .winograd_streaming_tiles = 132,
                                      .winograd_prefetches_sums = true};
/// Measured on AMD Zen 5 (48 KiB L1, 1 MiB L2 a core), which reads memory twice as fast, and
/// has two adders beside its two multipliers.
inline constexpr Tuning kZen5Tuning = [] {
  Tuning tuning = kAvx512Tuning;
  tuning.l2_bytes = 1 << 20;
  tuning.cache_streams = tuning.memory_streams = {};
  tuning.flops_per_byte = 7;
  tuning.inner_product_cost = 0.75;
  tuning.winograd_prefetches_sums = false;
  tuning.band_pixels = 196;
  return tuning;
}();
/// For 32 registers. Unmeasured.
inline constexpr Tuning kNeonTuning{.nr_vectors = 4, .balanced_mr = 12};

/// This CPU's own tuning of the target if it has one, or else `general`.
Tuning tuning_here(std::string_view target, const Tuning& general);

}  // namespace tenscope::detail::cpu
