// Taking or freeing memory may wait for the whole GPU, which spoils a capture. This keeps the two
// apart on one GPU.
#pragma once

#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "tenscope/detail/function_ref.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail::cuda {

class CaptureGuard {
 public:
  /// Other threads' allocations and captures wait while it lasts.
  class Capture {
   public:
    explicit Capture(CaptureGuard& guard) : guard_(guard), lock_(guard.mutex_) {
      if (guard_.capturing_) throw Unavailable("a kernel cannot record a CUDA graph inside one");
      guard_.capturing_ = true;
    }
    Capture(const Capture&) = delete;
    Capture& operator=(const Capture&) = delete;
    ~Capture() {
      guard_.capturing_ = false;
      for (const auto& release : std::exchange(guard_.deferred_, {})) release();
    }

   private:
    CaptureGuard& guard_;
    std::lock_guard<std::recursive_mutex> lock_;
  };

  /// Refused within this thread's own capture, whose graph would outlive the memory.
  void allocate(FunctionRef<void()> work) {
    const std::lock_guard lock(mutex_);
    if (capturing_) {
      throw Unavailable("a kernel cannot allocate while its CUDA graph is recorded; use scratch");
    }
    work();
  }

  /// Within this thread's own capture, it waits for the end of that.
  void release(std::function<void()> work) {
    const std::lock_guard lock(mutex_);
    if (!capturing_) return work();
    deferred_.push_back(std::move(work));
  }

 private:
  std::recursive_mutex mutex_;
  bool capturing_ = false;
  std::vector<std::function<void()>> deferred_;
};

}  // namespace tenscope::detail::cuda
