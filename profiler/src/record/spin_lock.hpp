#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace tenscope::detail {

/// For sections of a few nanoseconds, where a mutex would cost more than the work it guards.
class SpinLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      wait();
    }
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  /// A long wait means that the holder has lost its core, and sleeping gives it one.
  [[gnu::noinline]] void wait() const {
    for (int spins = 0; held_.load(std::memory_order_relaxed);) {
      if (++spins > 4000) std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }

  std::atomic<bool> held_ = false;
};

}  // namespace tenscope::detail
