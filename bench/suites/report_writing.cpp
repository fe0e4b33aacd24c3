// What the formats cost to write, at sizes a factor of four apart. `bytes` is the size of the text,
// and `peak_bytes` how far writing it raised the resident memory.
#include <benchmark/benchmark.h>
#include <malloc.h>

#include <fstream>
#include <string>

#include "tenscope/detail/system.hpp"
#include "tenscope/detail/trace.hpp"
#include "tenscope/sweep.hpp"

namespace tenscope {
namespace {

/// A real profile of ViT-L. Small images give the same ops and tables, in less time.
const Report& vit_l_report() {
  static const Report report = profile(
      load_model("vit_l_16"), {.batch_sizes = {1}, .warmup = 1, .iterations = 5, .input_size = 32});
  return report;
}

/// Hands free memory back, and restarts the kernel's peak from what is left. Empty if it cannot.
std::optional<int64_t> restart_peak() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
  const bool restarted = (std::ofstream("/proc/self/clear_refs") << '5' << std::flush).good();
  return restarted ? detail::resident_bytes() : std::nullopt;
}

void write_repeatedly(benchmark::State& state, const Report& report,
                      std::string (*write)(const Report&)) {
  const std::optional<int64_t> before = restart_peak();
  size_t bytes = 0;
  for ([[maybe_unused]] auto _ : state) bytes = write(report).size();
  state.counters["bytes"] = static_cast<double>(bytes);
  if (const auto peak = detail::peak_resident_bytes(); before && peak) {
    state.counters["peak_bytes"] = static_cast<double>(*peak - *before);
  }
  state.SetComplexityN(state.range());
}

/// That profile's events, repeated up to the count.
void trace_of_events(benchmark::State& state) {
  Report report = vit_l_report();
  const detail::Trace& real = *report.results.at(0).trace;
  const int64_t period_ns = real.events.back().end_ns + 1'000'000;
  auto trace = std::make_shared<detail::Trace>(real);
  while (std::ssize(trace->events) < state.range()) {
    detail::TraceEvent event = trace->events[trace->events.size() - real.events.size()];
    event.start_ns += period_ns;
    event.end_ns += period_ns;
    trace->events.push_back(event);
  }
  report.results[0].trace = trace;
  write_repeatedly(state, report, to_trace);
}

template <std::string (*write)(const Report&)>
void vit_l_results(benchmark::State& state) {
  Report report = vit_l_report();
  report.results.assign(static_cast<size_t>(state.range()), vit_l_report().results.at(0));
  write_repeatedly(state, report, write);
}

std::string markdown(const Report& report) { return to_markdown(report); }

void in_linear_time(benchmark::internal::Benchmark* benchmark) {
  benchmark->Unit(benchmark::kMillisecond)->UseRealTime()->Complexity(benchmark::oN);
}

void result_counts(benchmark::internal::Benchmark* benchmark) {
  in_linear_time(benchmark->Arg(1)->Arg(4)->Arg(16)->Arg(64));
}

BENCHMARK(trace_of_events)
    ->Name("report/trace")
    ->Arg(62'500)
    ->Arg(250'000)
    ->Arg(1'000'000)
    ->Apply(in_linear_time);
BENCHMARK(vit_l_results<to_json>)->Name("report/json")->Apply(result_counts);
BENCHMARK(vit_l_results<to_html>)->Name("report/html")->Apply(result_counts);
BENCHMARK(vit_l_results<to_ops_csv>)->Name("report/ops_csv")->Apply(result_counts);
BENCHMARK(vit_l_results<markdown>)->Name("report/markdown")->Apply(result_counts);

}  // namespace
}  // namespace tenscope
