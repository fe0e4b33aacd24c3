// The callers of one configuration, and the loop that times their runs.
#pragma once

#include <chrono>
#include <functional>
#include <span>
#include <vector>

#include "configurations.hpp"
#include "sample_runs.hpp"
#include "tenscope/detail/contention.hpp"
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

  std::optional<Contention> contention;
  std::vector<double> issue_rates;

  void append(const Samples& more);
};

struct Interval {
  double start_ms = 0;
  double length_ms = 0;
};

/// The length of their union.
double covered_ms(std::vector<Interval> intervals);

/// Each caller has its inputs and outputs on the model's device, which count as activations.
class Callers {
 public:
  Callers(const Model& model, const Configuration& configuration, const SweepOptions& options);

  /// All callers run at once. With a profiler, each run is recorded.
  Samples run(const Quota& quota, const Profiler* profiler = nullptr);

  /// Calls `work(caller)` on a thread for each, all at once, and gives what other work took
  /// meanwhile.
  std::optional<Contention> in_parallel(FunctionRef<void(int caller)> work) const;

  /// One run for each caller outside any series, and the first one's time on the host. A GPU loads
  /// its kernels in the first, and records its graph in the second or the first that is traced.
  double rehearse();
  /// The times of copying the inputs to the GPU and the results back, each done a few times.
  std::vector<double> time_copies();

  /// Outputs that the runs allocate are replaced by unrecorded copies, so that a session does not
  /// take them for leaks.
  void release_outputs();

  /// A caller's last inputs, on the CPU.
  const std::vector<Tensor>& inputs(int caller = 0) const { return callers_[caller].host_inputs; }
  /// The first caller's last results, on the CPU.
  std::vector<Tensor> outputs() const;
  int64_t reserved_bytes() const { return runtime_.allocator().stats().reserved_bytes; }

 private:
  struct Caller {
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
    /// What `fill_input` writes: the inputs themselves, unless those are on a GPU.
    std::vector<Tensor> host_inputs;
    int64_t runs = 0;
  };

  struct Run {
    Interval on_host;
    RunTimes on_gpu;
    /// Probed after some runs.
    std::optional<double> issue_rate;
  };

  bool uses_gpu() const { return !runtime_.backend().device().is_cpu(); }
  Samples samples_of(const std::vector<Run>& runs) const;
  std::vector<Run> run_one(Caller& caller, const Quota& quota, const Profiler* profiler) const;

  static void upload_inputs(const Caller& caller);

  void run_once(Caller& caller, RunTimes* times = nullptr) const;

  bool has_fixed_outputs_ = true;
  Executor& executor_;
  const SweepOptions& options_;
  int threads_;  // of one caller, on the host
  Runtime runtime_;
  std::vector<Caller> callers_;
  Stopwatch clock_;
};

}  // namespace tenscope::detail
