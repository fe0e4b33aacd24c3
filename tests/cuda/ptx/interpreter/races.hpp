#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "statement.hpp"

namespace tenscope::testing::ptx {

/// Finds races in a block's shared memory, whatever order the threads happen to run in. Two
/// threads race if they touch one byte, one of them writes, and no barrier of both lies between.
class RaceDetector {
 public:
  explicit RaceDetector(size_t bytes) : history_(bytes) {}

  void start_block() { block_start_ = block_barrier_ = ++now_; }
  void pass_block_barrier() { block_barrier_ = ++now_; }
  void pass_warp_barrier(int warp) { warp_barriers_.at(warp) = ++now_; }

  // These throw a `Fault` for a race.
  void read(size_t offset, size_t bytes, int thread);
  void write(size_t offset, size_t bytes, int thread);
  /// No thread may touch the bytes from the start of a `cp.async` until it has been waited for.
  void start_copy(size_t offset, size_t bytes, int thread);
  void finish_copy(size_t offset, size_t bytes);

 private:
  static constexpr int16_t kSeveral = -1;

  struct Access {
    uint32_t time = 0;
    int16_t warp = 0;
    int16_t thread = 0;
  };

  struct History {
    Access write;
    /// Stands for all reads since the block's last barrier.
    Access read;
    bool is_copying = false;
  };

  Access access_by(int thread) const;
  bool is_ordered(Access earlier, Access later) const;
  void check_last_write(const History& history, Access access) const;

  std::vector<History> history_;
  /// Each barrier is a tick.
  uint32_t now_ = 0;
  uint32_t block_start_ = 0;
  uint32_t block_barrier_ = 0;
  std::array<uint32_t, 1024 / kWarpSize> warp_barriers_ = {};
};

}  // namespace tenscope::testing::ptx
