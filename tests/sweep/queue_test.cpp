// The queue, its simulation and the search for the highest rate, on a clock that the test moves.
#include <doctest/doctest.h>

#include <cmath>

#include "load_test.hpp"
#include "support/checks.hpp"

namespace tenscope::testing {
namespace {

using namespace detail;

struct FakeClock final : QueueClock {
  double ms = 0;
  double now_ms() override { return ms; }
  void sleep_until(double until) override { ms = until; }
};

/// `service_ms(start_ms, count)` is how long a run takes.
template <class Service>
Load served(RequestQueue& queue, Service service_ms) {
  FakeClock clock;
  serve(queue, clock, [&](int64_t count) { clock.ms += service_ms(clock.ms, count); });
  return queue.summary(clock.ms).value();
}

Load served_in(double service_ms, std::vector<double> arrivals, const Traffic& traffic) {
  RequestQueue queue(std::move(arrivals), traffic);
  return served(queue, [&](double, int64_t) { return service_ms; });
}

/// Pollaczek and Khinchine's mean wait, for a fixed service time.
double md1_wait_ms(double load, double service_ms) { return load * service_ms / (2 * (1 - load)); }

/// Erlang's chance of waiting at most `wait` service times in an M/D/1 queue.
double md1_chance_within(double load, double wait) {
  double sum = 0;
  for (int k = 0; k <= wait; ++k) {
    sum += std::pow(load * (k - wait), k) / std::tgamma(k + 1) * std::exp(load * (wait - k));
  }
  return (1 - load) * sum;
}

/// The load at which 99% wait at most `wait` service times.
double md1_highest_load(double wait) {
  double load = 0;
  while (md1_chance_within(load + 0.001, wait) >= 0.99) load += 0.001;
  return load;
}

TEST_CASE("the mean wait is that of an M/D/1 queue, in a long run and in a typical short one") {
  for (const double load : {0.3, 0.6, 0.8}) {
    CAPTURE(load);
    const Load figures = served_in(10, poisson_arrivals(200'000, 7), {100 * load});
    CHECK(figures.queue_ms.mean == doctest::Approx(md1_wait_ms(load, 10)).epsilon(0.04));
    CHECK(figures.latency_ms.mean == doctest::Approx(figures.queue_ms.mean + 10));
    CHECK(figures.achieved_rate == doctest::Approx(100 * load).epsilon(0.001));
    CHECK(!figures.overloaded);
    const Load brief = served_in(10, typical_arrivals(1000, 7, 99), {100 * load});
    CHECK(brief.queue_ms.mean == doctest::Approx(md1_wait_ms(load, 10)).epsilon(0.1));
  }
}

TEST_CASE("arrivals follow their seed, and their gaps are exponential") {
  CHECK(typical_arrivals(50, 1, 99) == typical_arrivals(50, 1, 99));
  CHECK(typical_arrivals(50, 1, 99) != typical_arrivals(50, 2, 99));
  const std::vector<double> times = poisson_arrivals(50'000, 3);
  double long_gaps = 0;
  for (size_t i = 1; i < times.size(); ++i) long_gaps += times[i] - times[i - 1] > 2 ? 1 : 0;
  CHECK(long_gaps / 50'000 == doctest::Approx(std::exp(-2)).epsilon(0.04).scale(0));
}

TEST_CASE("a stall counts in the latency of every request that it delayed") {
  std::vector<double> arrivals;
  for (int i = 1; i <= 1000; ++i) arrivals.push_back(i);
  RequestQueue queue(arrivals, {100});  // one every 10 ms
  const Load load =
      served(queue, [](double start_ms, int64_t) { return start_ms == 5000 ? 500 : 2; });
  // Request 499 stalls. Each later one arrives 10 ms later, and is answered 2 ms later.
  for (int behind = 0; behind <= 62; ++behind)
    CHECK(load.samples_ms[499 + behind] == 500 - 8 * behind);
  CHECK(load.samples_ms[499 + 63] == 2);
  CHECK(load.latency_ms.p99 > 400);
  CHECK(load.service_ms.p99 == 2);
  CHECK(!load.overloaded);
}

TEST_CASE("a caller takes what is waiting, up to its batch size, and waits for no more") {
  RequestQueue queue({1, 2, 3, 4, 5, 6, 100}, {1000, 3});
  std::vector<int64_t> batches;
  const Load load = served(queue, [&](double, int64_t count) {
    batches.push_back(count);
    return 10;
  });
  CHECK(batches == std::vector<int64_t>{1, 3, 2, 1});
  CHECK(load.samples_ms == std::vector<double>{10, 19, 18, 17, 26, 25, 10});
  CHECK(load.mean_batch_size == 7.0 / 4);
}

TEST_CASE("a rate beyond the capacity is an overload, which ends by itself and hides no request") {
  RequestQueue queue(poisson_arrivals(100'000, 0), {50'000});
  FakeClock clock;
  serve(queue, clock, [&](int64_t) { clock.ms += 10; });
  const Load load = queue.summary(clock.ms).value();
  CHECK(clock.ms < 3020);  // two seconds of arrivals, and one more
  CHECK(load.overloaded);
  CHECK(load.achieved_rate == doctest::Approx(100).epsilon(0.001));
  CHECK(load.requests == 100'000);
  CHECK(load.unserved == 100'000 - 300);
  CHECK(load.latency_ms.p50 > 1000);

  CHECK(served_in(10, poisson_arrivals(300, 0), {103}).overloaded);
  CHECK(!served_in(10, poisson_arrivals(300, 0), {97}).overloaded);
  // Always busy, but with batches that could still grow.
  CHECK(!served_in(10, poisson_arrivals(3000, 0), {500, 8}).overloaded);
  CHECK(served_in(10, poisson_arrivals(3000, 0), {900, 8}).overloaded);
}

TEST_CASE("a run that is stopped keeps what it has served") {
  RequestQueue queue(poisson_arrivals(1000, 0), {10});
  FakeClock clock;
  std::atomic<bool> stop = false;
  int runs = 0;
  serve(
      queue, clock, [&](int64_t) { stop = ++runs == 20; }, &stop);
  CHECK(queue.summary(clock.ms).value().requests == 20);
}

TEST_CASE("the simulation finds the highest rate that Erlang's formula gives") {
  const std::vector<double> service = {10};
  const QueueModel queue({service}, 1, 99);
  CHECK(queue.capacity() == 100);
  for (const double budget_ms : {25.0, 30.0, 60.0}) {
    CHECK(queue.max_rate(budget_ms).value() ==
          doctest::Approx(100 * md1_highest_load(budget_ms / 10 - 1)).epsilon(0.06));
  }
  CHECK(!queue.max_rate(9.9));
  // Two callers that share a queue do better than two with a queue each.
  CHECK(QueueModel({service}, 2, 99).max_rate(30).value() > 2 * queue.max_rate(30).value());
}

/// It says that a run takes 10 ms, whatever it really takes.
struct FakeServer final : Server {
  double real_ms = 10;
  std::vector<double> told_ms = {10};
  std::vector<Load> runs;

  std::optional<Load> serve_all(RequestQueue& queue) override {
    return runs.emplace_back(served(queue, [&](double, int64_t) { return real_ms; }));
  }
  std::vector<std::span<const double>> service_ms() const override { return {told_ms}; }

  Load tested(double rate, double budget_ms) {
    const SweepOptions sweep{.budget = Budget{.latency_ms = budget_ms}, .rates = {rate}};
    return test_under_load(*this, {sweep, 1, 1, 0, [](std::string_view) {}}).at(0);
  }
};

TEST_CASE("the highest rate is one at which a run kept the budget") {
  FakeServer server;
  const Load load = server.tested(10, 40);
  CHECK(load.requests == 299);
  CHECK(load.max_rate.value() == doctest::Approx(100 * md1_highest_load(3)).epsilon(0.15));
  CHECK(load.max_rate.value() == doctest::Approx(load.predicted_max_rate.value()).epsilon(0.15));
  CHECK(std::ranges::find(server.runs, load.max_rate, &Load::rate)->latency_ms.p99 <= 40);

  FakeServer slower;
  slower.real_ms = 11;
  CHECK(slower.tested(10, 40).max_rate.value() < 0.9 * *load.max_rate);
}

TEST_CASE("a short burst beyond the capacity is an overload, though no batch was ever full") {
  // A run takes 10 ms for each request, so the capacity is 100 a second at any batch size.
  struct LinearServer final : Server {
    std::vector<double> times_ms = std::vector<double>(256);
    LinearServer() {
      for (size_t i = 0; i < times_ms.size(); ++i) times_ms[i] = 10 * static_cast<double>(i + 1);
    }
    std::optional<Load> serve_all(RequestQueue& queue) override {
      return served(queue, [&](double, int64_t count) { return times_ms[count - 1]; });
    }
    std::vector<std::span<const double>> service_ms() const override {
      std::vector<std::span<const double>> all;
      all.reserve(times_ms.size());
      for (const double& ms : times_ms) all.emplace_back(&ms, 1);
      return all;
    }
  } server;
  const SweepOptions sweep{.max_time_s = 0.3, .budget = Budget{.latency_ms = 5000}, .rates = {160}};
  const Load load = test_under_load(server, {sweep, 256, 1, 0, [](std::string_view) {}}).at(0);
  CHECK(load.overloaded);
  CHECK(load.max_rate.value() < 100);
}

TEST_CASE("a highest rate that no run confirmed is absent, with the reason") {
  FakeServer server;
  CHECK(contains(server.tested(40, 9).max_rate_note, "never waits"));
  const Load rare = server.tested(40, 12);
  CHECK(rare.predicted_max_rate.value() < 2);
  CHECK(!rare.max_rate);
  CHECK(contains(rare.max_rate_note, "--max-time"));
  server.real_ms = 50;
  const Load wrong = server.tested(400, 40);
  CHECK(!wrong.max_rate);
  CHECK(contains(wrong.max_rate_note, "no run down to"));
}

}  // namespace
}  // namespace tenscope::testing
