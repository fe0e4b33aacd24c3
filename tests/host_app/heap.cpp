// Every form is replaced, since a sanitizer would otherwise supply the others.
#include "host_app/heap.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace tenscope::testing {
namespace {

struct Failure {
  bool armed = false, lasting = false, happened = false;
  int64_t countdown = 0;

  bool is_due() {
    if (!armed) return false;
    const bool due = countdown-- == 0 || (lasting && happened);
    happened = happened || due;
    return due;
  }
};

/// It lies just before the block.
struct Header {
  void* start;
  int64_t bytes;
};

// Relaxed, so that counting hides no race from ThreadSanitizer.
constexpr auto kRelaxed = std::memory_order_relaxed;
std::atomic<int64_t> call_count = 0;
std::atomic<int64_t> live_bytes = 0;
thread_local Failure failure;

void* take_or_null(size_t bytes, std::align_val_t alignment = {}) noexcept {
  call_count.fetch_add(1, kRelaxed);
  const size_t lead = std::max(sizeof(Header), static_cast<size_t>(alignment));
  void* start = nullptr;
  // An empty block must point into its memory too, or LeakSanitizer takes that for lost.
  const size_t total = lead + std::max<size_t>(bytes, 1);
  if (failure.is_due() || ::posix_memalign(&start, lead, total) != 0) return nullptr;
  void* block = static_cast<std::byte*>(start) + lead;
  static_cast<Header*>(block)[-1] = {start, static_cast<int64_t>(bytes)};
  live_bytes.fetch_add(static_cast<int64_t>(bytes), kRelaxed);
  return block;
}

void* take(size_t bytes, std::align_val_t alignment = {}) {
  if (void* block = take_or_null(bytes, alignment)) return block;
  throw std::bad_alloc();
}

[[gnu::noinline]] void give_back(void* block) noexcept {
  if (block == nullptr) return;
  const Header header = static_cast<Header*>(block)[-1];
  live_bytes.fetch_sub(header.bytes, kRelaxed);
  std::free(header.start);
}

}  // namespace

int64_t heap_calls() { return call_count; }
int64_t heap_live_bytes() { return live_bytes; }

FailingHeap::FailingHeap(int64_t index, bool and_all_later) {
  failure = {.armed = true, .lasting = and_all_later, .countdown = index};
}
FailingHeap::~FailingHeap() { failure.armed = false; }
bool FailingHeap::has_failed() { return failure.happened; }

}  // namespace tenscope::testing

using std::align_val_t;
using std::nothrow_t;
using tenscope::testing::give_back;
using tenscope::testing::take;
using tenscope::testing::take_or_null;

void* operator new(size_t bytes) { return take(bytes); }
void* operator new[](size_t bytes) { return take(bytes); }
void* operator new(size_t bytes, align_val_t to) { return take(bytes, to); }
void* operator new[](size_t bytes, align_val_t to) { return take(bytes, to); }
void* operator new(size_t bytes, const nothrow_t&) noexcept { return take_or_null(bytes); }
void* operator new[](size_t bytes, const nothrow_t&) noexcept { return take_or_null(bytes); }
void* operator new(size_t bytes, align_val_t to, const nothrow_t&) noexcept {
  return take_or_null(bytes, to);
}
void* operator new[](size_t bytes, align_val_t to, const nothrow_t&) noexcept {
  return take_or_null(bytes, to);
}

void operator delete(void* block) noexcept { give_back(block); }
void operator delete[](void* block) noexcept { give_back(block); }
void operator delete(void* block, size_t) noexcept { give_back(block); }
void operator delete[](void* block, size_t) noexcept { give_back(block); }
void operator delete(void* block, align_val_t) noexcept { give_back(block); }
void operator delete[](void* block, align_val_t) noexcept { give_back(block); }
void operator delete(void* block, size_t, align_val_t) noexcept { give_back(block); }
void operator delete[](void* block, size_t, align_val_t) noexcept { give_back(block); }
