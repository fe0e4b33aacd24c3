// What a request's profile costs around a real model, whose run leaves the caches cold.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <vector>

#include "tenscope/model.hpp"
#include "tenscope/request.hpp"

namespace tenscope {
namespace {

template <class Work>
double seconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median_us(std::vector<double>& seconds) {
  std::ranges::sort(seconds);
  return 1e6 * seconds[seconds.size() / 2];
}

void read_all(const RequestProfile& profile) {
  double ops_ms = 0;
  for (const RequestStep& op : profile.ops()) ops_ms += op.total_ms;
  benchmark::DoNotOptimize(ops_ms);
  benchmark::DoNotOptimize(profile.peak_bytes());
}

/// The time is that of opening, closing, reading the ops and the peak, and freeing it all.
void open_and_close(benchmark::State& state, const char* name) {
  const Model model = load_model(name, {.threads = 1});
  const Tensor input = Tensor::random({1, 3, 224, 224});
  const Tensor output = model.run(input);
  RollingProfile rolling;
  std::vector<double> opening_and_closing, merging;
  for ([[maybe_unused]] auto _ : state) {
    std::optional<Request> request;
    std::optional<RequestProfile> profile;
    double seconds = seconds_of([&] { request.emplace(); });
    model.run(input, output);
    seconds += seconds_of([&] { read_all(profile.emplace(request->close())); });
    merging.push_back(seconds_of([&] { rolling.add(*profile); }));
    state.counters["steps"] = static_cast<double>(profile->ops().size());
    seconds += seconds_of([&] {
      request.reset();
      profile.reset();
    });
    opening_and_closing.push_back(seconds);
    state.SetIterationTime(seconds);
  }
  state.counters["p50_us"] = median_us(opening_and_closing);
  state.counters["merge_p50_us"] = median_us(merging);
}

// The model's runs are not on the clock, so their number must be fixed.
void configure(benchmark::internal::Benchmark* benchmark) {
  benchmark->UseManualTime()->Iterations(21)->Unit(benchmark::kMicrosecond);
}

BENCHMARK_CAPTURE(open_and_close, , "resnet50")->Name("request/resnet50")->Apply(configure);
BENCHMARK_CAPTURE(open_and_close, , "vit_b_16")->Name("request/vit_b_16")->Apply(configure);

}  // namespace
}  // namespace tenscope
