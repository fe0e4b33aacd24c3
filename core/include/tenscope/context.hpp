// Where and how ops run.
#pragma once

#include <memory>
#include <string>

namespace tenscope {

struct ContextOptions {
  /// "cpu", "cuda" or "cuda:N".
  std::string device = "cpu";
  /// On the CPU, "tuned" or "blas". "tuned:avx2" holds the tuned set to one SIMD target.
  std::string kernels = "tuned";
  std::string precision = "fp32";
  /// 0 for the cores that affinity and the cgroup quota allow.
  int threads = 0;
};

/// While this lives, the thread's ops on its device use its kernels, threads and allocator.
/// Contexts nest. A thread without one gets the defaults.
class Context {
 public:
  /// Throws `Unavailable` if the device, kernels or precision are not there.
  explicit Context(const ContextOptions& options = {});
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tenscope
