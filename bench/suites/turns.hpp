// Contestants that run in turns, so that noise hits all alike.
#pragma once

#include <string>
#include <vector>

#include "cpu/simd/simd_kernels.hpp"
#include "tenscope/benchmark.hpp"

namespace tenscope::suites {

struct Contestant {
  std::string name;
  detail::TimedRun run;
  /// How long it runs untimed at the start of each turn.
  double settling_seconds = 0;
};

/// The time that `flops` would take at the peak, from a probe of about that length.
detail::TimedRun at_peak(const detail::cpu::SimdKernels& target, int64_t flops);

/// One contestant's seconds, turn by turn.
using Turns = std::vector<double>;

double median(const std::vector<double>& values);
/// The median over the turns of one time divided by the other.
double median_ratio(const Turns& above, const Turns& below);

/// Runs the benchmark's loop. Its time and its counters, from the median, are those of the first
/// contestant. Each gets "NAME_ms", and each other "NAME/FIRST", its time over the first's.
std::vector<Turns> take_turns(benchmark::State& state, const std::vector<Contestant>& contestants,
                              int64_t images = 0);

/// Registers a benchmark that sets its own time. An error of the library fails that one alone.
benchmark::internal::Benchmark* add(const std::string& name,
                                    std::function<void(benchmark::State&)> body);

// The suites that depend on what the machine has.
void add_gemm_benchmarks();
void add_op_benchmarks();
void add_model_benchmarks();

}  // namespace tenscope::suites
