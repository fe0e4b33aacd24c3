// What the tests of a service have in common.
#pragma once

#include <functional>
#include <latch>
#include <thread>
#include <vector>

#include "tenscope/tenscope.hpp"

namespace tenscope::testing {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

/// Calls `work(index)` on that many threads, which start together.
inline void on_threads(int count, const std::function<void(int)>& work) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) {
    threads.emplace_back([&, index] {
      start.arrive_and_wait();
      work(index);
    });
  }
}

/// [batch, 16] to [batch, 4], through 32 hidden values.
inline Model small_mlp(const ModelOptions& options) {
  const Weights weights = Weights::random();
  const Linear hidden(weights / "hidden", 16, 32);
  const Linear out(weights / "out", 32, 4);
  return {"mlp", [=](const Tensor& x) { return out(relu(hidden(x))); }, options};
}

}  // namespace tenscope::testing
