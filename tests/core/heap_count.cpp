// Replaces this program's `operator new`. The array forms call these.
#include "core/heap_count.hpp"

#include <atomic>
#include <cstdlib>
#include <new>

namespace {
std::atomic<int64_t> calls = 0;
}  // namespace

int64_t tenscope::testing::heap_allocations() { return calls; }

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++calls;
  return std::malloc(bytes > 0 ? bytes : 1);
}

void* operator new(size_t bytes) {
  if (void* block = operator new(bytes, std::nothrow)) return block;
  throw std::bad_alloc();
}

void operator delete(void* block) noexcept { std::free(block); }

void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }
