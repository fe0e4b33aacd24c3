// The block sizes of the tuned set, measured on AMD Zen 3 (32 KiB L1, 512 KiB L2 a core).
#pragma once

#include <cstdint>

namespace tenscope::detail::cpu::tuning {

/// The most depth that a tile sums before it writes its result. A panel streams from L2 faster than
/// the tile can use it, so blocks that fit L1 only add passes over the result.
inline constexpr int64_t kBlockDepth = 4096;
/// The elements of A that the panels pass over, and the rows that repay reading a panel from
/// memory.
inline constexpr int64_t kBlockElements = 200'000;
inline constexpr int64_t kLeastBlockRows = 204;
/// Weights of up to this many elements stay in L2 themselves, so A passes in short blocks.
inline constexpr int64_t kSmallWeightElements = 65536;
inline constexpr int64_t kShortBlockRows = 48;
/// The most of the next block's result that is fetched ahead. More would push the panels out of L2.
inline constexpr int64_t kMostFetchedElements = 32768;
/// Enough that a thread that is held up costs little.
inline constexpr int64_t kTasksPerThread = 16;

/// Winograd: the transformed input of a block, while the weights are few enough to stay in cache.
inline constexpr int64_t kWinogradBlockElements = 65536;
inline constexpr int64_t kWinogradSmallWeightElements = 262'144;
/// The tiles of a block whose weights come from memory.
inline constexpr int64_t kWinogradStreamingTiles = 54;
/// The output channels whose sums are in cache at once.
inline constexpr int64_t kWinogradColumns = 64;

/// Separable convolutions are fused from this width on, where a line is enough rows for a product,
/// and while each thread gets this many lines, which repay those that two of them both compute.
inline constexpr int64_t kLeastFusedWidth = 14;
inline constexpr int64_t kLeastFusedLines = 4;

/// Attention: the queries whose scores are in cache at once.
inline constexpr int64_t kAttentionRows = 24;

}  // namespace tenscope::detail::cpu::tuning
