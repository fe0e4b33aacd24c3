// The clock of a session that was given none.
#pragma once

#include <chrono>
#include <cstdint>

namespace tenscope::detail {

/// Reads the x86 time-stamp counter where the kernel keeps its own time by it, which shows that it
/// is steady and the same on all cores. That costs under half of what `steady_clock` does.
class Clock {
 public:
  /// The first in a process takes a millisecond to measure the counter's rate.
  Clock();
  /// One that never uses the counter, and so reads no file and measures nothing.
  static Clock steady() { return Clock(0); }

  int64_t now_ns() const {
#ifdef __x86_64__
    if (scaled_ns_per_tick_ != 0) [[likely]] {
      return static_cast<int64_t>(__uint128_t{__builtin_ia32_rdtsc()} * scaled_ns_per_tick_ >> 64);
    }
#endif
    return steady_ns();
  }

  static int64_t steady_ns() {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  }

 private:
  explicit Clock(uint64_t scaled_ns_per_tick) : scaled_ns_per_tick_(scaled_ns_per_tick) {}

  [[maybe_unused]] uint64_t scaled_ns_per_tick_;  // times 2^64; 0 if the counter is not used
};

}  // namespace tenscope::detail
