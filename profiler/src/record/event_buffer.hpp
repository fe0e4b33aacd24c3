// The raw events of a session: one bounded array, which threads claim a chunk at a time.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "record/tally.hpp"

namespace tenscope::detail {

struct Node;

/// Has no initialisers, so that the pages of an array stay untouched until they are used.
struct Event {
  Node* node;
  int64_t start_ns, end_ns;
  int64_t flops;  ///< declared for a scope; for a counter, the bits of its value
  int64_t bytes;
};

class EventBuffer {
 public:
  /// A thread's place in the chunk it claimed.
  struct Cursor {
    Event* next = nullptr;
    Event* end = nullptr;
    Published<const Event*>* written_end = nullptr;
  };

  explicit EventBuffer(int64_t capacity)
      : capacity_(static_cast<size_t>(capacity)),
        events_(new Event[capacity_]),
        chunks_((capacity_ + kChunkEvents - 1) / kChunkEvents) {}

  /// An empty cursor once the buffer is full.
  [[gnu::noinline]] Cursor claim() {
    if (claimed_.load(std::memory_order_relaxed) >= chunks_.size()) return {};
    const size_t chunk = claimed_.fetch_add(1, std::memory_order_relaxed);
    if (chunk >= chunks_.size()) return {};
    const size_t end = std::min(capacity_, (chunk + 1) * kChunkEvents);
    // One call for the chunk's pages costs half of what their faults would. It is only advice.
    constexpr uintptr_t kPageBytes = 4096;
    const auto first = reinterpret_cast<uintptr_t>(&events_[chunk * kChunkEvents]) & -kPageBytes;
    if (chunk > 0) {
      ::madvise(reinterpret_cast<void*>(first),
                reinterpret_cast<uintptr_t>(events_.get() + end) - first, MADV_POPULATE_WRITE);
    }
    return {events_.get() + chunk * kChunkEvents, events_.get() + end, &chunks_[chunk].written_end};
  }

  template <class Visitor>
  void for_each(Visitor visit) const {
    const size_t claimed = std::min(claimed_.load(std::memory_order_relaxed), chunks_.size());
    for (size_t chunk = 0; chunk < claimed; ++chunk) {
      const Event* begin = events_.get() + chunk * kChunkEvents;
      const Event* end = chunks_[chunk].written_end.get();
      if (end != nullptr) std::for_each(begin, end, std::ref(visit));
    }
  }

 private:
  static constexpr size_t kChunkEvents = 1024;

  /// A cache line each, since different threads write neighbouring chunks.
  struct alignas(64) Chunk {
    Published<const Event*> written_end;
  };

  size_t capacity_;
  std::unique_ptr<Event[]> events_;
  std::vector<Chunk> chunks_;
  std::atomic<size_t> claimed_ = 0;
};

}  // namespace tenscope::detail
