// Whole models on the CPU. Each benchmark runs its contestants in turns, so that noise hits both
// alike, and gives their ratio as the median over the turns.
#include <benchmark/benchmark.h>

#include <chrono>
#include <functional>
#include <vector>

#include "tenscope/detail/statistics.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope {
namespace {

double time_ms(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

double median(const std::vector<double>& values) { return detail::latency_stats(values).p50; }

struct Contestant {
  std::string name;
  std::function<void()> run;
};

/// The benchmark's own time is that of `ours`.
void take_turns(benchmark::State& state, const Contestant& ours, const Contestant& other) {
  ours.run();
  other.run();
  std::vector<double> ours_ms;
  std::vector<double> other_ms;
  std::vector<double> ratios;
  while (state.KeepRunning()) {
    ours_ms.push_back(time_ms(ours.run));
    other_ms.push_back(time_ms(other.run));
    ratios.push_back(other_ms.back() / ours_ms.back());
    state.SetIterationTime(ours_ms.back() / 1000);
  }
  state.counters[ours.name + "_ms"] = median(ours_ms);
  state.counters[other.name + "_ms"] = median(other_ms);
  state.counters[other.name + "/" + ours.name] = median(ratios);
}

std::function<void()> runner(const char* name, const ModelOptions& options, int64_t batch) {
  const Model model = load_model(name, options);
  const Tensor input = Tensor::random({batch, 3, 224, 224});
  return [=, output = model.run(input)] { model.run(input, output); };
}

void kernel_sets(benchmark::State& state, const char* name) {
  const auto threads = static_cast<int>(state.range(1));
  take_turns(state, {"tuned", runner(name, {.threads = threads}, state.range(0))},
             {"blas", runner(name, {.kernels = "blas", .threads = threads}, state.range(0))});
}

std::function<void()> traced(const Profiler& profiler, const std::function<void()>& run) {
  return [=] {
    const Profiler::Binding binding(profiler);
    const Profiler::Run marker(profiler);
    run();
  };
}

void tracing(benchmark::State& state, const char* name) {
  const auto run = runner(name, {.threads = static_cast<int>(state.range(1))}, state.range(0));
  const Profiler profiler;
  take_turns(state, {"untraced", run}, {"traced", traced(profiler, run)});
}

// Ops so small that what recording adds to each stands out, from dispatch to the profiler.
void recorded_op(benchmark::State& state, bool eager) {
  constexpr int kOps = 100;  // about as many steps as the models have
  const auto storm = [](Tensor x) {
    for (int i = 0; i < kOps; ++i) x = max_pool2d(x, {.window = 1});
    return x;
  };
  const Model model("storm", storm, {.threads = 1, .eager = eager});
  const Tensor input = Tensor::zeros({1, 8, 1, 1});
  const Tensor output = model.run(input);
  const auto run = [&] { model.run(input, output); };
  const Profiler profiler({.max_events = int64_t{kOps} * (state.max_iterations + 2)});
  take_turns(state, {"untraced", run}, {"traced", traced(profiler, run)});
  state.counters["added_ns_per_op"] =
      (state.counters["traced_ms"] - state.counters["untraced_ms"]) * 1e6 / kOps;
}

void sampler_reading(benchmark::State& state) {
  Profiler profiler;
  while (state.KeepRunning()) profiler.sample();
}

void on_one_and_two_threads(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"batch", "threads"})->Args({1, 1})->Args({1, 2});
  benchmark->UseManualTime()->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(kernel_sets, resnet18, "resnet18")->Apply(on_one_and_two_threads)->Iterations(30);
BENCHMARK_CAPTURE(kernel_sets, resnet50, "resnet50")->Apply(on_one_and_two_threads)->Iterations(20);
BENCHMARK_CAPTURE(kernel_sets, vit_b_16, "vit_b_16")->Apply(on_one_and_two_threads)->Iterations(10);
BENCHMARK_CAPTURE(tracing, resnet18, "resnet18")->Apply(on_one_and_two_threads)->Iterations(200);
BENCHMARK_CAPTURE(recorded_op, planned, false)->UseManualTime()->Iterations(5000);
BENCHMARK_CAPTURE(recorded_op, eager, true)->UseManualTime()->Iterations(5000);
BENCHMARK(sampler_reading)->UseRealTime();

}  // namespace
}  // namespace tenscope
