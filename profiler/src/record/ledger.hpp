// The memory of one device, as one session saw it. The caller holds the session's memory lock: an
// exact peak needs one order of births and deaths across threads.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "record/block_table.hpp"
#include "record/bounded_series.hpp"
#include "tenscope/detail/snapshot.hpp"

namespace tenscope::detail {

inline void absorb_memory_point(MemoryPoint& earlier, const MemoryPoint& later, double) {
  earlier.live_bytes = later.live_bytes;
  earlier.most_live_bytes = std::max(earlier.most_live_bytes, later.most_live_bytes);
  earlier.reserved_bytes = std::max(earlier.reserved_bytes, later.reserved_bytes);
}

class Ledger {
 public:
  Ledger(int32_t device, size_t most_points, int64_t start_ns);

  int32_t device() const { return device_; }
  int64_t live_bytes() const { return live_bytes_; }
  int64_t peak_bytes() const { return peak_bytes_; }

  void add(const MemoryBlock& block, const Site* origin, bool in_run, int64_t now_ns);
  /// False if no such block is alive.
  bool remove(const void* address, bool application, int64_t now_ns) noexcept;
  void change_reserved(int64_t change_bytes, int64_t now_ns) noexcept;

  /// Runs that overlap share a peak: it restarts only when none is open.
  void restart_run_peak() { run_peak_bytes_ = live_bytes_; }
  void end_run();
  void reset(int64_t now_ns);

  DeviceMemory summary(int64_t now_ns) const;
  MemorySeries series() const { return {device_, series_.points()}; }

 private:
  using BytesByUse = std::array<int64_t, 4>;

  /// What `reset` forgets.
  struct Totals {
    int64_t start_ns = 0, last_ns = 0;
    uint64_t births_before = 0;
    double byte_ns = 0;
    int64_t most_reserved_bytes = 0;
    int64_t from_system = 0, from_cache = 0, from_application = 0, in_runs = 0;
    int64_t runs = 0;
    double run_peak_sum = 0;
    std::array<int64_t, 64> blocks_by_size{};
  };

  int64_t reserved_bytes() const;
  void advance(int64_t now_ns);
  void note_levels();
  void note_peak();
  std::vector<BlockGroup> alive_at_peak() const;
  std::vector<BlockGroup> leaks() const;

  int32_t device_;
  BlockTable blocks_;
  uint64_t births_ = 0;
  int64_t live_bytes_ = 0;
  BytesByUse live_by_use_{};
  int64_t allocator_bytes_ = 0;
  int64_t most_reserved_ever_ = 0;
  int64_t run_peak_bytes_ = 0;

  // The blocks of the peak are those born before it that still live, and those that died since.
  int64_t peak_bytes_ = 0;
  BytesByUse peak_by_use_{};
  uint64_t births_at_peak_ = 0;
  std::vector<LiveBlock> dead_since_peak_;

  Totals totals_;
  BoundedSeries<MemoryPoint, absorb_memory_point> series_;
};

}  // namespace tenscope::detail
