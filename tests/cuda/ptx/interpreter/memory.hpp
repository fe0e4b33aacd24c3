#pragma once

#include "program.hpp"
#include "ptx.hpp"
#include "races.hpp"

namespace tenscope::testing::ptx {

/// What `cvta` adds to an address of `space` to make it generic. No host pointer is that large.
constexpr uint64_t window_of(Space space) {
  return space == Space::global ? 0 : (uint64_t{0xf0} + static_cast<int>(space)) << 56 | 1U << 30;
}

/// The state spaces of one launch. Each access must be aligned and inside one buffer or variable.
class Memory {
 public:
  Memory(const Program& program, const Launch& launch);

  /// Poisons shared and local memory.
  void start_block();

  /// Where the bytes are on the host. `bytes` is a power of two.
  std::byte* locate(Space space, uint64_t address, uint64_t bytes, int thread, bool writes) {
    if (space == Space::generic) {
      space = space_of(address);
      address -= window_of(space);
    }
    require_aligned(address, bytes);
    std::byte* data = locate_bytes(space, address, bytes, thread, writes);
    if (space == Space::shared) {
      const size_t offset = shared_offset(data);
      writes ? races.write(offset, bytes, thread) : races.read(offset, bytes, thread);
    }
    return data;
  }

  /// Checks only the bounds.
  std::byte* locate_bytes(Space space, uint64_t address, uint64_t bytes, int thread, bool writes) {
    if (!last_->holds(space, address, bytes, writes)) last_ = &find(space, address, bytes, writes);
    return last_->data + (address - last_->address) + thread * last_->thread_stride;
  }

  static void require_aligned(uint64_t address, uint64_t bytes) {
    if ((address & (bytes - 1)) != 0) report_misaligned(address, bytes);
  }

  size_t shared_offset(const std::byte* data) const { return data - shared_.data(); }

  RaceDetector races{0};

 private:
  struct Region : Variable {
    std::byte* data = nullptr;
    bool writable = true;
    /// From one thread's copy to the next one's.
    uint64_t thread_stride = 0;

    bool holds(Space in, uint64_t first, uint64_t count, bool writes) const {
      return in == space && first - address < bytes && count <= bytes - (first - address) &&
             (writable || !writes);
    }
  };

  static Space space_of(uint64_t generic_address);
  [[noreturn]] static void report_misaligned(uint64_t address, uint64_t bytes);
  const Region& find(Space space, uint64_t address, uint64_t bytes, bool writes) const;

  std::vector<std::byte> parameter_, shared_, local_;
  std::vector<Region> regions_;
  const Region* last_ = nullptr;
};

}  // namespace tenscope::testing::ptx
