// tenscope's counters on your own Google Benchmark benchmarks:
//
//   void classify(benchmark::State& state) {
//     tenscope::run_benchmark(state, tenscope::load_model("resnet18"),
//                             tenscope::Tensor::random({state.range(), 3, 224, 224}));
//   }
//   BENCHMARK(classify)->Arg(1)->Arg(8)->UseManualTime();
//
// Link `benchmark::benchmark` yourself: the library does not, and tenscope.hpp leaves this out.
#pragma once

#include <benchmark/benchmark.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "tenscope/detail/devices.hpp"
#include "tenscope/detail/model_access.hpp"
#include "tenscope/detail/snapshot.hpp"
#include "tenscope/model.hpp"
#include "tenscope/profiler.hpp"

namespace tenscope {

/// What one run does and holds.
struct RunCost {
  int64_t flops = 0;
  int64_t images = 0;
  std::optional<int64_t> peak_bytes;
};

/// Calls `run` twice under a profiler, and counts the second call. The peak is of the memory that
/// the two calls took, so it holds a model's weights if the first call loaded them.
inline RunCost count_cost(const std::function<void()>& run, int64_t images = 0) {
  Profiler profiler({.track_compute = false, .max_events = 0});
  const Profiler::Binding binding(profiler);
  run();
  profiler.reset();
  run();
  RunCost cost{.images = images};
  // A result for each device, of which the last is the GPU if one was used.
  for (const Result& result : profiler.report().results) {
    cost.flops += result.flops;
    if (result.memory_bytes) cost.peak_bytes = result.memory_bytes->peak;
  }
  return cost;
}

/// Sets "FLOP/s", "images/s", "ms/image" and "peak_bytes", leaving out what `cost` lacks.
inline void set_counters(benchmark::State& state, const RunCost& cost, double run_seconds) {
  using benchmark::Counter;
  const auto set = [&](const char* name, double value, Counter::OneK base = Counter::kIs1000) {
    state.counters[name] = Counter(value, Counter::kAvgThreads, base);
  };
  if (cost.flops > 0) state.counters["FLOP/s"] = static_cast<double>(cost.flops) / run_seconds;
  if (cost.images > 0) {
    state.counters["images/s"] = static_cast<double>(cost.images) / run_seconds;
    set("ms/image", run_seconds * 1000 / static_cast<double>(cost.images));
  }
  if (cost.peak_bytes) set("peak_bytes", static_cast<double>(*cost.peak_bytes), Counter::kIs1024);
}

namespace detail {

/// Does a run, and gives the seconds that it took.
using TimedRun = std::function<double()>;

inline TimedRun by_the_clock(std::function<void()> run) {
  return [run = std::move(run)] {
    const auto start = std::chrono::steady_clock::now();
    run();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
}

/// Runs a copy of `model` that has loaded nothing yet, so that a profiler sees its weights.
inline TimedRun timed_model(const Model& model, const Tensor& input) {
  const ModelOptions& options = ModelAccess::options(model);
  const Model fresh(ModelAccess::network(model), options);
  const Tensor output = Tensor::empty(fresh.output_shape(input.shape())).to(options.device);
  const Tensor placed = input.contiguous().to(options.device);
  if (placed.device().is_cpu()) return by_the_clock([=] { fresh.run(placed, output); });
  return [=] {
    RunTimes times;
    ModelAccess::executor(fresh).run(placed, output, &times);
    return static_cast<double>(times.device_ns) / 1e9;
  };
}

inline void run_timed(benchmark::State& state, const TimedRun& run, int64_t images) {
  const RunCost cost = count_cost(run, images);
  double total_seconds = 0;
  while (state.KeepRunning()) {
    const double seconds = run();
    state.SetIterationTime(seconds);
    total_seconds += seconds;
  }
  set_counters(state, cost, total_seconds / static_cast<double>(state.iterations()));
}

}  // namespace detail

/// Runs the benchmark's loop over `run`, unprofiled, and sets the counters. They come from real
/// time; register with `UseManualTime()` for the benchmark's own time to do so too.
inline void run_benchmark(benchmark::State& state, const std::function<void()>& run,
                          int64_t images = 0) {
  detail::run_timed(state, detail::by_the_clock(run), images);
}

/// The same for a model, whose images are the first axis of `input`. The peak includes the weights.
/// On a GPU the time is that between two events on its stream.
inline void run_benchmark(benchmark::State& state, const Model& model, const Tensor& input) {
  detail::run_timed(state, detail::timed_model(model, input), input.size(0));
}

/// Adds the machine and the build to the context that is printed above the results.
inline void add_machine_context() {
  Report report = detail::new_report();
  detail::describe_devices(report.machine);
  benchmark::AddCustomContext("tenscope", report.tenscope_version + ", " + report.build.type);
  benchmark::AddCustomContext("compiler", report.machine.compiler);
  benchmark::AddCustomContext("cpu", report.machine.cpu);
  benchmark::AddCustomContext("usable_cores", std::to_string(report.machine.cores));
  benchmark::AddCustomContext("simd", report.machine.simd);
  for (size_t i = 0; i < report.machine.gpus.size(); ++i) {
    benchmark::AddCustomContext("gpu" + std::to_string(i), report.machine.gpus[i].name);
  }
}

}  // namespace tenscope
