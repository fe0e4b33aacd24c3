// The blocks that are alive, by address. It allocates only when more are alive than ever before.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "record/hash.hpp"
#include "tenscope/detail/recording.hpp"

namespace tenscope::detail {

struct Site;

struct LiveBlock {
  const void* address = nullptr;
  int64_t bytes = 0;
  const Site* origin = nullptr;
  uint64_t birth = 0;  ///< counts from 1; 0 marks an empty slot
  MemoryUse use = MemoryUse::activations;
  MemoryBlock::Source source = MemoryBlock::Source::system;
};

class BlockTable {
 public:
  size_t capacity() const { return slots_.size() / 2; }
  bool full() const { return size_ >= capacity(); }

  [[gnu::noinline]] void grow() {
    const auto old = std::exchange(slots_, std::vector<LiveBlock>(2 * slots_.size()));
    mask_ = slots_.size() - 1;
    size_ = 0;
    for (const LiveBlock& block : old) {
      if (block.birth != 0) vacancy(block.address) = block;
    }
  }

  /// The slot for a new block, which the caller fills. The table must not be full.
  LiveBlock& vacancy(const void* address) {
    size_t i = home(address);
    while (slots_[i].birth != 0) i = (i + 1) & mask_;
    ++size_;
    return slots_[i];
  }

  /// The oldest at the address. An application's blocks are apart from the runtime's, since it may
  /// record memory that it keeps tensors in.
  LiveBlock* find(const void* address, bool application) {
    LiveBlock* oldest = nullptr;
    for (size_t i = home(address); slots_[i].birth != 0; i = (i + 1) & mask_) {
      LiveBlock& block = slots_[i];
      if (block.address != address || (block.use == MemoryUse::application) != application)
        continue;
      if (oldest == nullptr || block.birth < oldest->birth) oldest = &block;
    }
    return oldest;
  }

  /// Moves later blocks of the run back into the gap, so that no search ends early.
  void erase(const LiveBlock& block) {
    auto gap = static_cast<size_t>(&block - slots_.data());
    for (size_t i = (gap + 1) & mask_; slots_[i].birth != 0; i = (i + 1) & mask_) {
      if (((i - home(slots_[i].address)) & mask_) >= ((i - gap) & mask_)) {
        slots_[gap] = slots_[i];
        gap = i;
      }
    }
    slots_[gap].birth = 0;
    --size_;
  }

  template <class Visitor>
  void for_each(Visitor visit) const {
    for (const LiveBlock& block : slots_) {
      if (block.birth != 0) visit(block);
    }
  }

 private:
  size_t home(const void* address) const { return mix(0, address) & mask_; }

  std::vector<LiveBlock> slots_ = std::vector<LiveBlock>(32);
  size_t mask_ = slots_.size() - 1;
  size_t size_ = 0;
};

}  // namespace tenscope::detail
