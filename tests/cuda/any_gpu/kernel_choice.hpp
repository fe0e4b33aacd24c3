#pragma once

#include <cstdlib>
#include <utility>

#include "support/checks.hpp"

namespace tenscope::testing {

/// Sets how the back ends that are made in its scope choose kernels. They get an empty cache.
class KernelChoice {
 public:
  enum Mode : uint8_t { trials, simple, unchecked };

  explicit KernelChoice(Mode mode) : outer_(std::exchange(innermost(), this)) { set(mode); }
  KernelChoice(const KernelChoice&) = delete;
  KernelChoice& operator=(const KernelChoice&) = delete;
  ~KernelChoice() {
    innermost() = outer_;
    if (outer_ != nullptr) outer_->set(outer_->mode_);
  }

  void set(Mode mode) {
    mode_ = mode;
    ::setenv("TENSCOPE_CUDA_SIMPLE", mode == simple ? "1" : "0", 1);
    ::setenv("TENSCOPE_CUDA_UNCHECKED", mode == unchecked ? "1" : "0", 1);
    ::setenv("XDG_CACHE_HOME", cache.path().c_str(), 1);
  }

  const TempDir cache;

 private:
  static KernelChoice*& innermost() {
    static KernelChoice* choice = nullptr;
    return choice;
  }

  KernelChoice* outer_;
  Mode mode_ = trials;
};

/// What the tests that say nothing get. It keeps them out of the user's own cache.
inline KernelChoice default_kernel_choice(KernelChoice::trials);

}  // namespace tenscope::testing
