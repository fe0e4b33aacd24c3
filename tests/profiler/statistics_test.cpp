#include "tenscope/detail/statistics.hpp"

#include <numeric>

#include "profiler/planted.hpp"
#include "tenscope/analysis.hpp"
#include "tenscope/detail/budget.hpp"
#include "tenscope/error.hpp"

namespace tenscope::testing {
using namespace detail;
namespace {

std::vector<double> one_to(size_t count) {
  std::vector<double> values(count);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

Result steady(double latency_ms, size_t samples, int64_t batch_size) {
  Result result = timed_result(std::vector(samples, latency_ms), batch_size);
  result.memory_bytes = MemoryBytes{.peak = 90 * batch_size, .reserved = 100 * batch_size};
  return result;
}

}  // namespace

TEST_CASE("latency statistics equal NumPy's") {
  Result result{.batch_size = 4, .flops = 8'120'000'000};
  fill_latency(result, {41.7, 39.2, 40.05, 52.3, 38.9, 40.6, 44.1, 39.75, 61.0, 40.2, 41.15});
  const LatencyStats latency = *result.latency_ms;
  CHECK(latency.mean == exactly(43.54090909090909));
  CHECK(latency.std == exactly(6.589999937295426));
  CHECK(latency.min == 38.9);
  CHECK(latency.max == 61.0);
  CHECK(latency.p50 == exactly(40.6));
  CHECK(latency.p90 == exactly(52.3));
  CHECK(latency.p95 == exactly(56.65));
  CHECK(latency.p99 == exactly(60.13));
  CHECK(latency.samples == 11);
  CHECK(result.samples_ms.front() == 41.7);
  CHECK(*result.samples_per_second == exactly(4000 / 43.54090909090909));
  CHECK(*result.achieved_gflops == exactly(200));

  result.concurrency = 2;
  fill_latency(result, {10, 10, 10, 10}, 25);
  CHECK(*result.samples_per_second == exactly(640));
  fill_latency(result, {10});
  CHECK(*result.samples_per_second == exactly(800));
  CHECK(result.latency_ms->p99 == 10);
  fill_latency(result, {});
  CHECK_FALSE(result.latency_ms);
  CHECK_FALSE(result.samples_per_second);
}

TEST_CASE("confidence bounds equal those of scipy.stats.quantile_test") {
  CHECK_FALSE(latency_stats(one_to(5)).p50_low);
  for (const auto& [count, low, high] : std::vector<std::tuple<size_t, double, double>>{
           {6, 1, 6}, {11, 2, 10}, {100, 40, 61}, {1000, 469, 532}, {100'000, 49'690, 50'311}}) {
    const LatencyStats latency = latency_stats(one_to(count));
    CHECK(latency.p50_low == low);
    CHECK(latency.p50_high == high);
  }
  CHECK_FALSE(percentile_bounds(one_to(298), 99).high);
  CHECK(percentile_bounds(one_to(299), 99).high == 299);
  CHECK(percentile_bounds(one_to(1000), 99).low == 985);
  CHECK(percentile_bounds(one_to(1000), 99).high == 996);
  CHECK(percentile_bounds(one_to(100), 90).low == 85);
  CHECK(percentile_bounds(one_to(100), 90).high == 96);
  CHECK(samples_to_bound(99) == 299);
}

TEST_CASE("the recommendation has the most throughput that is within the budget") {
  Report report{.results = {steady(10, 300, 1), steady(20, 300, 4), steady(50, 5, 16)}};
  const auto choice = [&](const Budget& budget) { return recommend(report, budget).choices.at(0); };
  CHECK(choice({}).result == 2);
  CHECK(choice({.latency_ms = 25}).result == 1);
  CHECK(choice({.latency_ms = 25}).proven);
  CHECK(contenders(report, {.latency_ms = 25}).empty());
  CHECK(choice({.memory_bytes = 399}).result == 0);
  CHECK_FALSE(choice({.latency_ms = 5}).result);
  CHECK(contains(choice({.latency_ms = 5}).reason, "The lowest p99 is 10.0 ms"));

  CHECK(choice({.latency_ms = 60}).result == 1);
  CHECK(contains(choice({.latency_ms = 60}).reason, "batch 16 may prove better"));
  CHECK(contenders(report, {.latency_ms = 60}) == std::vector<size_t>{2});
  CHECK(choice({.latency_ms = 60, .percentile = 50}).result == 2);

  report.results[1].transfer_ms = 6;
  CHECK(latency_verdict(report.results[1], {.latency_ms = 25}) == Verdict::over);
  CHECK(choice({.latency_ms = 25}).result == 0);

  report.results = {steady(50, 5, 16)};
  CHECK(choice({.latency_ms = 60}).result == 0);
  CHECK_FALSE(choice({.latency_ms = 60}).proven);
  CHECK(contains(message_of<InvalidInput>([&] { choice({.latency_ms = NAN}); }), "latency"));
  CHECK(contains(message_of<InvalidInput>([&] { choice({.percentile = 100}); }), "percentile"));
  CHECK(contains(message_of<InvalidInput>([&] { choice({.memory_bytes = 0}); }), "memory"));
}

}  // namespace tenscope::testing
