// The block sizes of the tuned set, measured on AMD Zen 3 (32 KiB L1, 512 KiB L2 a core).
#pragma once

#include <cstdint>
#include <cstdlib>

namespace tenscope::detail::cpu::tuning {
inline int64_t knob(const char* n, int64_t d) {
  const char* v = getenv(n);
  return v ? atol(v) : d;
}

/// The most depth that a tile sums before it writes its result.
inline const int64_t kBlockDepth = knob("KC", 1024);
/// The elements of A that stay in L2 while the panels pass.
inline const int64_t kBlockElements = knob("AE", 200000);
/// Weights of up to this many elements stay in L2 themselves, so A passes in short blocks.
inline const int64_t kSmallWeightElements = knob("SW", 65536);
inline const int64_t kShortBlockRows = knob("SR", 24);
/// Enough that a thread that is held up costs little.
inline const int64_t kTasksPerThread = knob("TT", 4);

/// Winograd: the transformed input of one block, and the bounds on its count of tiles.
inline const int64_t kWinogradBlockElements = knob("WE", 65536);
inline const int64_t kWinogradLeastTiles = knob("WT", 54);
inline const int64_t kWinogradColumns = knob("WC", 64);

/// Attention: the queries whose scores are in cache at once.
inline const int64_t kAttentionRows = knob("AR", 24);

}  // namespace tenscope::detail::cpu::tuning
