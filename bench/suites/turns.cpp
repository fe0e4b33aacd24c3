#include "turns.hpp"

#include <algorithm>

#include "tenscope/detail/statistics.hpp"
#include "tenscope/error.hpp"

namespace tenscope::suites {

detail::TimedRun at_peak(const detail::cpu::SimdKernels& target, int64_t flops) {
  constexpr int64_t kLeastRounds = 20'000;  // so that reading the clock does not count
  const int64_t rounds = std::max(kLeastRounds, flops / target.spin_multiply_adds(1));
  return [&target, flops, rounds] {
    int64_t done = 0;
    const double seconds =
        detail::by_the_clock([&] { done = target.spin_multiply_adds(rounds); })();
    return seconds * static_cast<double>(flops) / static_cast<double>(done);
  };
}

double median(const std::vector<double>& values) { return detail::latency_stats(values).p50; }

double median_ratio(const Turns& above, const Turns& below) {
  std::vector<double> ratios(above.size());
  std::ranges::transform(above, below, ratios.begin(), std::divides());
  return median(ratios);
}

std::vector<Turns> take_turns(benchmark::State& state, const std::vector<Contestant>& contestants,
                              int64_t images) {
  const Contestant& first = contestants.front();
  const RunCost cost = count_cost(first.run, images);
  for (const Contestant& other : std::span(contestants).subspan(1)) other.run();

  std::vector<Turns> turns(contestants.size());
  while (state.KeepRunning()) {
    for (size_t i = 0; i < turns.size(); ++i) {
      const Contestant& contestant = contestants[i];
      for (double left = contestant.settling_seconds; left > 0;) left -= contestant.run();
      turns[i].push_back(contestant.run());
    }
    state.SetIterationTime(turns[0].back());
  }
  set_counters(state, cost, median(turns[0]));
  for (size_t i = 0; i < turns.size(); ++i) {
    const std::string& name = contestants[i].name;
    state.counters[name + "_ms"] = median(turns[i]) * 1000;
    if (i > 0) state.counters[name + "/" + first.name] = median_ratio(turns[i], turns[0]);
  }
  return turns;
}

benchmark::internal::Benchmark* add(const std::string& name,
                                    std::function<void(benchmark::State&)> body) {
  const auto guarded = [body = std::move(body)](benchmark::State& state) {
    try {
      body(state);
    } catch (const Error& error) {
      state.SkipWithError(error.what());
    }
  };
  return benchmark::RegisterBenchmark(name.c_str(), guarded)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
}

}  // namespace tenscope::suites
