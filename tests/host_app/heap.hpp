// This program's `operator new`, which counts what is alive and can be made to fail.
#pragma once

#include <cstdint>

namespace tenscope::testing {

/// Calls of `operator new` so far, on all threads.
int64_t heap_calls();
/// The bytes that were asked for and not given back.
int64_t heap_live_bytes();

/// While this lives, the calling thread's allocation number `index`, counted from 0, throws
/// `std::bad_alloc`. With `and_all_later`, memory does not come back after it.
class FailingHeap {
 public:
  FailingHeap(int64_t index, bool and_all_later);
  FailingHeap(const FailingHeap&) = delete;
  FailingHeap& operator=(const FailingHeap&) = delete;
  ~FailingHeap();

  static bool has_failed();
};

}  // namespace tenscope::testing
