// Requests and rolling percentiles, with the profiler alone.
#include "tenscope/request.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <nlohmann/json.hpp>
#include <thread>

#include "support/checks.hpp"
#include "tenscope/error.hpp"
#include "tenscope/profiler.hpp"
#include "tenscope/scope.hpp"

namespace tenscope::testing {
namespace {

using doctest::Approx;

void record_op_of(std::string_view layer, int64_t nanoseconds) {
  detail::record_op(*detail::active_recorder(),
                    detail::intern_op({.kind = "linear", .layer = layer, .flops = 10}),
                    {0, nanoseconds});
}

/// A request whose peak is `size` bytes, and whose one op took `size` milliseconds.
RequestProfile request_of(int64_t size, std::string_view layer = "fc") {
  Request request;
  record_alloc(&request, size);
  record_op_of(layer, size * 1'000'000);
  return request.close();
}

}  // namespace

TEST_CASE("a request holds its own ops, scopes and peak") {
  const std::array<char, 3> blocks{};
  const auto start = std::chrono::steady_clock::now();
  Request request;
  for (int call = 0; call < 2; ++call) {
    const Scope scope("decode", {.flops = 7});
    record_op_of("fc", 1'500'000);
  }
  record_alloc(&blocks[0], 100);
  record_alloc(&blocks[1], 30);
  record_free(&blocks[0]);
  record_alloc(&blocks[2], 50);
  const Scope unfinished("still open");
  const RequestProfile profile = request.close();
  const std::chrono::duration<double, std::milli> around = std::chrono::steady_clock::now() - start;

  CHECK(profile.peak_bytes() == 130);
  CHECK(profile.gpu_peak_bytes() == 0);
  REQUIRE(profile.ops().size() == 1);
  const RequestStep& op = profile.ops()[0];
  CHECK(std::string(op.name) == "fc/linear");
  CHECK(std::string(op.kind) == "linear");
  CHECK(std::string(op.layer) == "fc");
  CHECK(op.calls == 2);
  CHECK(op.total_ms == 3);
  CHECK(op.flops == 20);
  REQUIRE(profile.scopes().size() == 1);
  CHECK(profile.scopes()[0].flops == 14);
  CHECK(profile.scopes()[0].total_ms <= profile.latency_ms());
  CHECK(profile.latency_ms() <= around.count());
  CHECK(detail::active_recorder() == nullptr);
  CHECK(message_of<InvalidInput>([&] { request.close(); }) == "the request is closed already");
}

TEST_CASE("a request takes the thread from its session, and gives it back") {
  const Profiler session;
  const Profiler::Binding binding(session);
  const RequestProfile profile = [] {
    const Scope around("outside");
    Request request;
    { const Scope scope(std::string("a name that was made at run time")); }
    return request.close();
  }();
  CHECK(session.timing("outside").calls == 1);
  CHECK(session.timing("a name that was made at run time").calls == 0);
  REQUIRE(profile.scopes().size() == 1);
  CHECK(std::string(profile.scopes()[0].name) == "a name that was made at run time");
}

TEST_CASE("worker threads can join a request, and a GPU has a peak of its own") {
  Request request;
  std::thread([session = Profiler::current()] {
    const Profiler::Binding binding(session);
    record_op_of("worker", 1);
    detail::record_block_alive(*detail::active_recorder(),
                               {.address = &session, .bytes = 64, .device = 1});
  }).join();
  const RequestProfile profile = request.close();
  CHECK(profile.ops().size() == 1);
  CHECK(profile.peak_bytes() == 0);
  CHECK(profile.gpu_peak_bytes() == 64);
}

TEST_CASE("rolling percentiles are NumPy's over the window") {
  RollingProfile rolling(100);
  CHECK_FALSE(rolling.summary().has_value());
  std::vector<double> latencies;
  for (int64_t i = 0; i < 250; ++i) {
    const RequestProfile profile = request_of(i * i * 37 % 1009 + 1);
    if (i >= 150) latencies.push_back(profile.latency_ms());
    rolling.add(profile);
  }
  const RollingSummary summary = rolling.summary().value();
  CHECK(summary.requests == 250);
  REQUIRE(summary.ops.size() == 1);
  // a = np.array([i * i * 37 % 1009 + 1 for i in range(250)])[-100:]
  for (const Percentiles& figure : {summary.peak_bytes, summary.ops[0].time_ms}) {
    CHECK(figure.samples == 100);
    CHECK(figure.mean == Approx(484.55));
    CHECK(figure.std == Approx(303.733843));
    CHECK(figure.min == 11);
    CHECK(figure.max == 1008);
    CHECK(figure.p50 == Approx(489));
    CHECK(figure.p90 == Approx(888));
    CHECK(figure.p95 == Approx(952.5));
    CHECK(figure.p99 == Approx(1006.02));
  }
  std::ranges::sort(latencies);
  CHECK(summary.latency_ms.p50 == Approx((latencies[49] + latencies[50]) / 2).scale(0));
  CHECK(summary.latency_ms.max == latencies.back());
}

TEST_CASE("steps of one name add up in a request, and a name leaves with its requests") {
  RollingProfile rolling(2);
  rolling.add(request_of(1, "old"));
  {
    Request request;
    for (const int32_t step : {0, 1}) {
      detail::record_op(*detail::active_recorder(),
                        detail::intern_op({.kind = "add", .step = step}), {0, 4'000'000});
    }
    { const Scope scope("answer"); }
    rolling.add(request.close());
  }
  rolling.add(request_of(5, "new"));
  const RollingSummary summary = rolling.summary().value();
  REQUIRE(summary.ops.size() == 2);
  CHECK(summary.ops[0].name == "add");
  CHECK(summary.ops[0].time_ms.samples == 1);
  CHECK(summary.ops[0].time_ms.p50 == 8);
  CHECK(summary.ops[1].name == "new/linear");
  REQUIRE(summary.scopes.size() == 1);
  CHECK(summary.scopes[0].name == "answer");
  CHECK(contains(message_of<InvalidInput>([] { const RollingProfile none(0); }), "from 1 to"));
}

TEST_CASE("threads merge their requests while others read") {
  RollingProfile rolling(800);
  {
    std::vector<std::jthread> threads(8);
    for (int index = 0; index < 8; ++index) {
      threads[index] = std::jthread([=]() mutable {
        for (int i = 1; i <= 100; ++i) {
          rolling.add(request_of(100 * index + i));
          if (i % 25 == 0) CHECK(rolling.summary()->requests >= i);
        }
      });
    }
  }
  const RollingSummary summary = rolling.summary().value();
  CHECK(summary.requests == 800);
  CHECK(summary.peak_bytes.p50 == 400.5);
  CHECK(summary.ops.at(0).time_ms.p99 == Approx(792.01));
}

TEST_CASE("a request's profile prints, and is JSON whatever its names") {
  Request request;
  record_op_of("a\"b\n", 3'000'000);
  record_op_of("fc", 5'000'000);
  const RequestProfile profile = request.close();
  const auto json = nlohmann::json::parse(profile.to_json());
  CHECK(json.at("ops").at(0).at("layer") == "a\"b\n");
  CHECK(json.at("ops").at(1).at("total_ms") == 5);
  CHECK(json.at("latency_ms") == profile.latency_ms());
  CHECK(contains(profile.to_text(1), "fc/linear      1  5.00"));
  CHECK(contains(profile.to_text(1), "and 1 shorter op"));
}

TEST_CASE("Prometheus gets quantiles of the window, and a count of all requests") {
  RollingProfile rolling(3);
  CHECK(rolling.to_prometheus().ends_with("_sum 0\ntenscope_request_duration_seconds_count 0\n"));
  for (const int64_t size : {900, 10, 20, 30}) rolling.add(request_of(size, "a\"\\\n"));
  const std::string text = rolling.to_prometheus({"net", {{"model", "m"}}});
  CHECK(contains(text, "# TYPE net_request_duration_seconds summary\n"));
  CHECK(contains(text, "\nnet_request_duration_seconds_count{model=\"m\"} 4\n"));
  CHECK(contains(text, "\nnet_request_peak_bytes{model=\"m\",quantile=\"0.5\"} 20\n"));
  CHECK(contains(text,
                 R"(net_op_duration_seconds{model="m",op="a\"\\\n/linear",quantile="0.5"} 0.02)"));
  CHECK(!contains(rolling.to_prometheus({.most_ops = 0}), "op_duration"));
  CHECK_THROWS_AS(rolling.to_prometheus({"my-app"}), InvalidInput);
  CHECK_THROWS_AS(rolling.to_prometheus({.labels = {{"quantile", "1"}}}), InvalidInput);
}

}  // namespace tenscope::testing
