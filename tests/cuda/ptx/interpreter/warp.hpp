// What an instruction's action works on.
#pragma once

#include <bit>

#include "memory.hpp"

namespace tenscope::testing::ptx {

/// A NaN in each floating-point type, and an address of nothing.
inline constexpr uint64_t kPoison = ~uint64_t{0};

/// A `cp.async` that its thread has not waited for.
struct PendingCopy {
  int lane;
  /// How many groups the lane had committed before it.
  int group;
  std::byte* to;
  const std::byte* from;
  /// The rest of `bytes` become zero.
  uint64_t source_bytes, bytes;
};

/// The 32 threads that execute an instruction together.
class Warp {
 public:
  /// `storage` has an element for each of the program's registers.
  Warp(int position, Memory& block_memory, std::span<Lanes> storage)
      : index(position), memory(block_memory), registers_(storage) {}

  /// Forgets the last block's registers and copies.
  void reset();

  const Lanes& read(const Operand& operand) {
    return operand.constant != nullptr ? *operand.constant : touch(operand);
  }
  /// Writes the active lanes, and cuts their values to the register's width.
  void write(const Operand& operand, const Lanes& values);
  /// The lanes in which a predicate holds.
  LaneMask lanes_where(const Operand& predicate);

  template <class Work>
  void for_each_active(Work work) {
    for (LaneMask rest = active; rest != 0; rest &= rest - 1) {
      const int lane = std::countr_zero(rest);
      current_lane = lane;
      work(lane);
    }
  }

  int thread(int lane) const { return index * kWarpSize + lane; }
  bool is_active(uint64_t lane) const { return (active >> lane & 1) != 0; }

  const int index;
  Memory& memory;
  LaneMask active = 0;
  /// The one that a fault is laid to.
  int current_lane = 0;
  std::vector<PendingCopy> copies;
  std::array<int, kWarpSize> committed_groups = {};

 private:
  // A kernel declares thousands of registers and a thread uses few, so they are poisoned late.
  Lanes& touch(const Operand& operand) {
    Lanes& lanes = registers_[operand.index];
    if (is_touched_[operand.index] == 0) lanes.fill(kPoison & low_bits(operand.bits));
    is_touched_[operand.index] = 1;
    return lanes;
  }

  std::span<Lanes> registers_;
  std::vector<uint8_t> is_touched_;
};

/// The addresses that an argument such as `[a+offset]` stands for.
class Address {
 public:
  Address(const Statement& statement, size_t position)
      : base_(statement.operand(position)), offset_(statement.arguments[position].offset) {}

  Lanes in(Warp& warp) const;

 private:
  Operand base_;
  int64_t offset_;
};

}  // namespace tenscope::testing::ptx
