// Whole models: by device, batch size and thread count, against the blas kernels, and traced.
#include <fmt/format.h>

#include <array>
#include <future>
#include <set>

#include "tenscope/detail/devices.hpp"
#include "tenscope/detail/system.hpp"
#include "tenscope/tenscope.hpp"
#include "turns.hpp"

namespace tenscope::suites {
namespace {

using detail::TimedRun;

struct Subject {
  const char* name;
  int turns;  ///< fixed, since Google Benchmark would load the model anew for each count it tries
};

constexpr std::array kSubjects = {Subject{"resnet18", 30}, Subject{"resnet50", 20},
                                  Subject{"vit_b_16", 10}, Subject{"vit_l_16", 5}};

Tensor images(int64_t batch) { return Tensor::random({batch, 3, 224, 224}); }

TimedRun runner(const char* name, const ModelOptions& options, int64_t batch) {
  return detail::timed_model(load_model(name, options), images(batch));
}

/// Fewer turns at larger batches.
int64_t turns_at(const Subject& subject, int64_t batch) {
  return std::max<int64_t>(5, subject.turns / batch);
}

void add_alone(const Subject& subject, const ModelOptions& options, int64_t batch) {
  const bool on_cpu = options.device == "cpu";
  add(fmt::format("model/{}/{}/batch:{}{}", subject.name, options.device, batch,
                  on_cpu ? fmt::format("/threads:{}", options.threads) : ""),
      [=](benchmark::State& state) {
        run_benchmark(state, load_model(subject.name, options), images(batch));
      })
      ->Iterations(on_cpu ? turns_at(subject, batch) : 50);
}

void add_on_each_device(const Subject& subject, const std::vector<DeviceStatus>& devices) {
  for (const DeviceStatus& device : devices) {
    if (!device.available) continue;
    if (device.name != "cpu") {
      for (const int batch : {1, 8, 64}) add_alone(subject, {.device = device.name}, batch);
      continue;
    }
    for (const int batch : {1, 8}) {
      for (const int threads : std::set{1, 2, detail::usable_cores()}) {
        add_alone(subject, {.threads = threads}, batch);
      }
    }
  }
}

/// Two sets of options, each under its name.
using Rivals = std::array<std::pair<std::string, ModelOptions>, 2>;

void add_rivals(const std::string& name, const Subject& subject, int64_t batch,
                const Rivals& rivals) {
  add(name, [=](benchmark::State& state) {
    std::vector<Contestant> contestants;
    for (const auto& [label, options] : rivals) {
      contestants.push_back({label, runner(subject.name, options, batch)});
    }
    take_turns(state, contestants, batch);
  })->Iterations(turns_at(subject, batch));
}

/// "pair" is a run at the combined rate of two one-thread models that share nothing, so
/// "one/pair" is what this machine's second core adds at the moment.
void two_threads(benchmark::State& state, const char* name, int64_t batch) {
  const TimedRun one = runner(name, {.threads = 1}, batch);
  const auto pair = [&, other = runner(name, {.threads = 1}, batch)] {
    std::future<double> seconds = std::async(std::launch::async, other);
    const double rate = 1 / one();
    return 1 / (rate + 1 / seconds.get());
  };
  const std::vector<Turns> turns = take_turns(
      state, {{"two", runner(name, {.threads = 2}, batch)}, {"one", one}, {"pair", pair}}, batch);
  state.counters["one/pair"] = median_ratio(turns[1], turns[2]);
}

/// A batch against its images one by one.
void batching(benchmark::State& state, const char* name) {
  const int64_t batch = state.range(0);
  const ModelOptions options{.threads = static_cast<int>(state.range(1))};
  const auto singly = [batch, one = runner(name, options, 1)] {
    double seconds = 0;
    for (int64_t i = 0; i < batch; ++i) seconds += one();
    return seconds;
  };
  take_turns(state, {{"batched", runner(name, options, batch)}, {"singly", singly}}, batch);
}

void add_comparisons(const Subject& subject) {
  const int cores = detail::usable_cores();
  for (const int batch : {1, 8}) {
    add(fmt::format("two_threads/{}/batch:{}", subject.name, batch), [=](benchmark::State& state) {
      two_threads(state, subject.name, batch);
    })->Iterations(turns_at(subject, batch / 2 + 1));
  }
  for (const int batch : {2, 4, 8, 16, 32, 64}) {
    add(fmt::format("batching/{}", subject.name),
        [=](benchmark::State& state) { batching(state, subject.name); })
        ->ArgNames({"batch", "threads"})
        ->ArgsProduct({{batch}, {1, 2}})
        ->Iterations(std::max(3, 3 * subject.turns / batch));
  }
  add_rivals(fmt::format("oversubscribed/{}/threads:{}", subject.name, 4 * cores), subject, 1,
             {{{"cores", {.threads = cores}}, {"more", {.threads = 4 * cores}}}});
  for (const int threads : {1, 2}) {
    add_rivals(
        fmt::format("kernel_sets/{}/batch:1/threads:{}", subject.name, threads), subject, 1,
        {{{"tuned", {.threads = threads}}, {"blas", {.kernels = "blas", .threads = threads}}}});
  }
}

void traced_in_turns(benchmark::State& state, const TimedRun& run, const Profiler& profiler) {
  const auto traced = [&] {
    const Profiler::Binding binding(profiler);
    const Profiler::Run marker(profiler);
    run();
  };
  take_turns(state,
             {{"untraced", detail::by_the_clock(run)}, {"traced", detail::by_the_clock(traced)}});
}

void tracing(benchmark::State& state) {
  const ModelOptions options{.threads = static_cast<int>(state.range(1))};
  traced_in_turns(state, runner("resnet18", options, state.range(0)), Profiler());
}

// Ops so small that what recording adds to each stands out, from dispatch to the profiler.
void recorded_op(benchmark::State& state, bool eager) {
  constexpr int kOps = 100;  // about as many steps as the models have
  const auto storm = [](Tensor x) {
    for (int i = 0; i < kOps; ++i) x = max_pool2d(x, {.window = 1});
    return x;
  };
  const Model model("storm", storm, {.threads = 1, .eager = eager});
  traced_in_turns(state, detail::timed_model(model, Tensor::zeros({1, 8, 1, 1})),
                  Profiler({.max_events = int64_t{kOps} * (state.max_iterations + 2)}));
  state.counters["added_ns_per_op"] =
      (state.counters["traced_ms"] - state.counters["untraced_ms"]) * 1e6 / kOps;
}

void sampler_reading(benchmark::State& state) {
  Profiler profiler;
  while (state.KeepRunning()) profiler.sample();
}

BENCHMARK_CAPTURE(recorded_op, planned, false)->UseManualTime()->Iterations(5000);
BENCHMARK_CAPTURE(recorded_op, eager, true)->UseManualTime()->Iterations(5000);
BENCHMARK(sampler_reading)->UseRealTime();

}  // namespace

void add_model_benchmarks() {
  const std::vector<DeviceStatus> devices = list_devices();
  for (const Subject& subject : kSubjects) add_on_each_device(subject, devices);
  for (const Subject& subject : kSubjects) add_comparisons(subject);
  add("tracing/resnet18", tracing)
      ->ArgNames({"batch", "threads"})
      ->ArgsProduct({{1}, {1, 2}})
      ->Iterations(200);
}

}  // namespace tenscope::suites
