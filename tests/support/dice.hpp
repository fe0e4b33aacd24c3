#pragma once

#include <cstdint>
#include <initializer_list>

namespace tenscope::testing {

/// Seeded choices that are the same with every standard library.
class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(seed * 0x9e3779b97f4a7c15) {}

  int below(int64_t count) {
    state_ = state_ * 6364136223846793005 + 1442695040888963407;
    return static_cast<int>((state_ >> 33) % count);
  }

  /// Both ends are included.
  int64_t between(int64_t low, int64_t high) { return low + below(high - low + 1); }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(static_cast<int64_t>(choices.size()))];
  }

 private:
  uint64_t state_;
};

}  // namespace tenscope::testing
