#include <doctest/doctest.h>

#include "tenscope/benchmark.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope {
namespace {

using Run = benchmark::BenchmarkReporter::Run;

/// What Google Benchmark reports of three iterations.
Run reported(const std::function<void(benchmark::State&)>& body) {
  struct Keeper : benchmark::BenchmarkReporter {
    bool ReportContext(const Context& /*context*/) override { return true; }
    void ReportRuns(const std::vector<Run>& runs) override { kept = runs; }
    std::vector<Run> kept;
  } keeper;
  benchmark::RegisterBenchmark("subject", body)->Iterations(3)->UseManualTime();
  benchmark::RunSpecifiedBenchmarks(&keeper, "subject");
  benchmark::ClearRegisteredBenchmarks();
  REQUIRE(keeper.kept.size() == 1);
  return keeper.kept.front();
}

double per_run(const Run& run, const std::string& rate) {
  return run.counters.at(rate) * run.real_accumulated_time / static_cast<double>(run.iterations);
}

TEST_CASE("a model's counters hold its FLOPs, images and weights, even if it has run before") {
  const Model model("layer", Linear(Weights::random(), 256, 128, false), {.threads = 1});
  const Tensor input = Tensor::random({4, 256});
  model.run(input);
  const Run run = reported([&](benchmark::State& state) { run_benchmark(state, model, input); });

  CHECK(per_run(run, "FLOP/s") == doctest::Approx(2 * 4 * 256 * 128));
  CHECK(per_run(run, "images/s") == doctest::Approx(4));
  CHECK(run.counters.at("ms/image") * run.counters.at("images/s") == doctest::Approx(1000));
  constexpr double kWeightBytes = 256 * 128 * 4;
  CHECK(run.counters.at("peak_bytes").value >= kWeightBytes);
  CHECK(run.counters.at("peak_bytes").value < 2 * kWeightBytes);
}

TEST_CASE("a function's ops are counted once, and timed without the profiler") {
  const Tensor a = Tensor::random({8, 16});
  const Tensor b = Tensor::random({16, 32});
  std::vector<bool> profiled;
  const Run run = reported([&](benchmark::State& state) {
    run_benchmark(state, [&] {
      profiled.push_back(Profiler::current().enabled());
      matmul(a, b);
    });
  });

  CHECK(profiled == std::vector{true, true, false, false, false});
  CHECK(per_run(run, "FLOP/s") == doctest::Approx(2 * 8 * 16 * 32));
  CHECK(!run.counters.contains("images/s"));
}

TEST_CASE("counters that are set by hand leave out what is not known") {
  const Run run = reported([](benchmark::State& state) {
    while (state.KeepRunning()) state.SetIterationTime(0.5);
    set_counters(state, {.images = 10}, 0.5);
  });

  CHECK(run.counters.size() == 2);
  CHECK(run.counters.at("images/s").value == 20);
  CHECK(run.counters.at("ms/image").value == 50);
}

}  // namespace
}  // namespace tenscope
