// tenscope's counters on your own Google Benchmark benchmarks:
//
//   void classify(benchmark::State& state) {
//     tenscope::run_benchmark(state, tenscope::load_model("resnet18"),
//                             tenscope::Tensor::random({state.range(), 3, 224, 224}));
//   }
//   BENCHMARK(classify)->Arg(1)->Arg(8)->UseManualTime();
//
// `count_cost` and `RunCost`, for a loop of your own, come with it.
// Link `benchmark::benchmark` yourself: the library does not, and tenscope.hpp leaves this out.
#pragma once

#include <benchmark/benchmark.h>

#include <functional>

#include "tenscope/detail/run_cost.hpp"
#include "tenscope/model.hpp"
#include "tenscope/profiler.hpp"

namespace tenscope {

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
  for (const auto& [key, value] : detail::machine_context()) {
    benchmark::AddCustomContext(key, value);
  }
}

}  // namespace tenscope
