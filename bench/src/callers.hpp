// The callers of one configuration, and the loop that times their runs.
#pragma once

#include <chrono>
#include <functional>
#include <span>
#include <vector>

#include "configurations.hpp"
#include "tenscope/detail/executor.hpp"
#include "tenscope/detail/runtime.hpp"
#include "tenscope/profiler.hpp"

namespace tenscope::detail {

class Stopwatch {
 public:
  double ms() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Thrown when `SweepOptions::stop` ends a configuration.
struct Stopped {};

/// When a series of runs ends.
struct Quota {
  /// For each caller.
  int64_t least_runs = 1;
  int64_t most_runs = 1'000'000;
  double seconds = 0;
};

struct Samples {
  std::vector<double> run_ms;
  /// The time during which any caller was in a run.
  double elapsed_ms = 0;
  /// On a GPU, `run_ms` is timed on the device, and this is what the host took to launch each run.
  std::vector<double> enqueue_ms;

  void append(const Samples& more);
};

struct Interval {
  double start_ms = 0;
  double length_ms = 0;
};

/// The length of their union.
double covered_ms(std::vector<Interval> intervals);

/// Each caller has an input and an output on the model's device, which count as activations.
class Callers {
 public:
  Callers(const Model& model, const Configuration& configuration, const SweepOptions& options);

  /// All callers run at once. With a profiler, each run is recorded.
  Samples run(const Quota& quota, const Profiler* profiler = nullptr);

  /// One run for each caller outside any series, and the first one's time on the host. A GPU loads
  /// its kernels in the first, and records its graph in the second or the first that is traced.
  double rehearse();
  /// The times of copying an input to the GPU and a result back, each done a few times.
  std::vector<double> time_copies();

  /// The first caller's last input, on the CPU.
  const Tensor& input() const { return callers_.front().host_input; }
  /// The first caller's last result, on the CPU.
  Tensor output() const { return callers_.front().output.to(Device{}); }
  int64_t reserved_bytes() const { return runtime_.allocator().stats().reserved_bytes; }

 private:
  struct Caller {
    Tensor input;
    Tensor output;
    /// What `fill_input` writes: the input itself, unless that is on a GPU.
    Tensor host_input;
    int64_t runs = 0;
  };

  struct Run {
    Interval on_host;
    RunTimes on_gpu;
  };

  bool uses_gpu() const { return !runtime_.backend().device().is_cpu(); }
  Samples samples_of(const std::vector<Run>& runs) const;
  std::vector<Run> run_one(Caller& caller, const Quota& quota, const Profiler* profiler) const;

  static void upload_input(const Caller& caller);

  const Model& model_;
  const SweepOptions& options_;
  Runtime runtime_;
  std::vector<Caller> callers_;
  Stopwatch clock_;
};

/// Fills `batch` with `images` from the one at `first` on, starting over when they run out.
void fill_with_images(const Tensor& batch, const Tensor& images, int64_t first);

}  // namespace tenscope::detail
