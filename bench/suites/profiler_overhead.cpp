// What recording costs. Compare a scope with `profiler/two_clock_reads`; the op benchmarks do only
// what dispatch and the allocator add to an op when it is recorded.
#include <benchmark/benchmark.h>

#include <array>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "tenscope/detail/recording.hpp"
#include "tenscope/detail/snapshot.hpp"
#include "tenscope/profiler.hpp"
#include "tenscope/request.hpp"
#include "tenscope/scope.hpp"

namespace tenscope {
namespace {

using namespace detail;

/// Calls `event` in a session whose buffer never fills, since dropping an event is cheaper.
template <class Event>
void record_repeatedly(benchmark::State& state, Event event) {
  std::thread([] {}).join();  // a process that never had a thread skips atomic instructions
  Profiler profiler;
  const Profiler::Binding binding(profiler);
  while (state.KeepRunningBatch(profiler.config().max_events)) {
    for (int64_t i = profiler.config().max_events; i > 0; --i) event();
    profiler.reset();
  }
}

void two_clock_reads(benchmark::State& state) {
  record_repeatedly(state, [] {
    const Recorder& recorder = *active_recorder();
    const int64_t start_ns = now_ns(recorder);
    benchmark::DoNotOptimize(now_ns(recorder) - start_ns);
  });
}

void recorded_scope(benchmark::State& state) {
  record_repeatedly(state, [] { TENSCOPE_SCOPE("decode the request"); });
}

void disabled_scope(benchmark::State& state) {
  for ([[maybe_unused]] auto _ : state) {
    TENSCOPE_SCOPE("decode the request");
    benchmark::ClobberMemory();
  }
}

constexpr std::array<int64_t, 4> kImage = {1, 64, 56, 56};
constexpr std::array<int64_t, 4> kFilter = {64, 64, 3, 3};
constexpr std::array<std::span<const int64_t>, 2> kInputs = {kImage, kFilter};

OpDescription convolution(std::string_view layer) {
  return {.kind = "conv2d",
          .layer = layer,
          .kernel = "winograd_f4",
          .input_shapes = kInputs,
          .output_shape = kImage,
          .flops = 231'211'008,
          .executed_flops = 57'802'752,
          .bytes = 1'753'088,
          .where = std::source_location::current()};
}

void record_step(Recorder& recorder, const OpSite& site, MemoryBlock::Source source) {
  if (source == MemoryBlock::Source::plan) {
    const int64_t start_ns = now_ns(recorder);
    record_block_alive(recorder, {&site, 802'816, MemoryUse::activations, &site, source}, start_ns);
    const int64_t end_ns = now_ns(recorder);
    record_op(recorder, site, {start_ns, end_ns});
    return record_block_dead(recorder, &site, -1, end_ns);
  }
  record_block_alive(recorder, {&site, 802'816, MemoryUse::activations, &site, source});
  const int64_t start_ns = now_ns(recorder);
  record_op(recorder, site, {start_ns, now_ns(recorder)});
  record_block_dead(recorder, &site, -1);
}

void recorded_planned_op(benchmark::State& state) {
  const OpSite& site = intern_op(convolution("layer1.0.conv1"));
  record_repeatedly(state,
                    [&] { record_step(*active_recorder(), site, MemoryBlock::Source::plan); });
}

void recorded_eager_op(benchmark::State& state) {
  const std::array<std::string, 4> layers = {"layer1.0.conv1", "layer1.0.conv2", "layer1.1.conv1",
                                             "layer1.1.conv2"};
  size_t next = 0;
  record_repeatedly(state, [&] {
    Recorder& recorder = *active_recorder();
    const auto kept = retain(recorder);
    const OpSite& site = intern_op(convolution(layers[next++ % layers.size()]));
    record_step(recorder, site, MemoryBlock::Source::cache);
  });
}

std::vector<const OpSite*> distinct_sites(size_t count) {
  std::vector<const OpSite*> sites(count);
  for (size_t i = 0; i < sites.size(); ++i) {
    sites[i] = &intern_op(convolution("layer" + std::to_string(i)));
  }
  return sites;
}

/// All that a `Request` adds to a run of 100 steps: opening, recording, closing and freeing.
void request_of_100_steps(benchmark::State& state) {
  const std::vector<const OpSite*> sites = distinct_sites(100);
  for ([[maybe_unused]] auto _ : state) {
    Request request;
    for (const OpSite* site : sites) {
      record_step(*active_recorder(), *site, MemoryBlock::Source::plan);
    }
    benchmark::DoNotOptimize(request.close());
  }
}

/// A session of one's own for a request of 25 steps, from its making to its snapshot.
void session_per_request(benchmark::State& state) {
  const std::vector<const OpSite*> sites = distinct_sites(25);
  for ([[maybe_unused]] auto _ : state) {
    const Profiler profiler({.max_events = 0});
    const Profiler::Binding binding(profiler);
    for (const OpSite* site : sites) {
      record_step(*active_recorder(), *site, MemoryBlock::Source::plan);
    }
    benchmark::DoNotOptimize(snapshot(profiler));
  }
}

BENCHMARK(two_clock_reads)->Name("profiler/two_clock_reads");
BENCHMARK(recorded_scope)->Name("profiler/recorded_scope");
BENCHMARK(disabled_scope)->Name("profiler/disabled_scope");
BENCHMARK(recorded_planned_op)->Name("profiler/recorded_planned_op");
BENCHMARK(recorded_eager_op)->Name("profiler/recorded_eager_op");
BENCHMARK(request_of_100_steps)->Name("request/100_steps")->Unit(benchmark::kMicrosecond);
BENCHMARK(session_per_request)->Name("profiler/session_per_request")->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace tenscope
