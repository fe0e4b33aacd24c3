// The sweep's GPU side. The figures here are the stand-in's ticks, and show only where each goes.
#include <doctest/doctest.h>

#include <thread>

#include "stand_in.hpp"
#include "support/tiny_models.hpp"
#include "tenscope/detail/network.hpp"
#include "tenscope/detail/stream.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {
namespace {

struct SmallSweep : FreshStandIn {
  SmallSweep() { gpu.facts.memory_bytes = gpu.held_bytes + (6 << 20); }

  Model model{tiny_model("resnet_basic").network(), {}};
  SweepOptions options{.batch_sizes = {2},
                       .devices = {"cuda"},
                       .warmup = 0,
                       .iterations = 4,
                       .input_size = Size2d(16)};
};

bool warns(const Result& result, std::string_view words) {
  return std::ranges::any_of(result.warnings,
                             [&](const std::string& warning) { return contains(warning, words); });
}

}  // namespace

TEST_CASE_FIXTURE(SmallSweep, "latency is a graph's time on the device, and the rest is apart") {
  std::vector<int64_t> launches;
  options.on_progress = [&](const SweepProgress&) {
    launches.push_back(gpu.calls["launch"] + gpu.calls["capture"]);
  };
  // The plan with and without timestamps, the empty span, and two for the L2 ceiling.
  options.on_result = [&](const Result&, const Tensor&) { CHECK(gpu.calls["capture"] == 5); };
  const Report report = profile(model, options);
  REQUIRE(report.results.size() == 1);
  CHECK(launches.at(2) == launches.at(3));  // none between "measuring" and "tracing"

  const Result& result = report.results[0];
  CHECK(result.device == "cuda:0");
  CHECK(result.kernels == "cublas");
  CHECK(result.latency_ms->samples == 4);
  CHECK(result.latency_ms->min == doctest::Approx(result.traced->ops_ms));
  CHECK(result.latency_ms->max == doctest::Approx(result.traced->ops_ms));
  CHECK(*result.samples_per_second == doctest::Approx(2000 / result.latency_ms->mean));
  CHECK(result.transfer_ms > 0);
  CHECK(result.enqueue_ms > 0);
  CHECK(result.allocations_per_run == 0);
  CHECK(result.memory_bytes->weights > 4 * 20000);
  CHECK_FALSE(result.relative_error);
  CHECK(report.machine.gpus.at(0).name == "Stand-in");

  // The stand-in has room for products of 256, and each takes a tick.
  CHECK(result.ceilings->gflops == doctest::Approx(2.0 * 256 * 256 * 256 / kTickNs));
  CHECK(result.ceilings->bytes_per_second == doctest::Approx(2e9 * 4 * 256 * 256 / kTickNs));
  CHECK(result.ceilings->other_precisions.size() == 3);
  CHECK(result.ceilings->caches.at(0).size_bytes == gpu.facts.l2_bytes);
  CHECK(result.ceilings->caches[0].bytes_per_second ==
        doctest::Approx(1e9 * static_cast<double>(gpu.facts.l2_bytes) / 2 / kTickNs));
}

TEST_CASE_FIXTURE(SmallSweep, "slow host calls and slow events draw no false conclusion") {
  gpu.is_dry = true;
  const Result quick = profile(model, options).results.at(0);
  // A run takes the GPU some 30 microseconds, and the host over ten times as long to wait for.
  gpu.before_call = [](std::string_view call) {
    if (call == "wait" || call == "elapsed")
      std::this_thread::sleep_for(std::chrono::microseconds(300));
  };
  gpu.event_ns = kTickNs / 2;
  const Result slow = profile(model, options).results.at(0);
  CHECK(slow.traced->ops_ms == doctest::Approx(quick.latency_ms->p50).epsilon(1e-6));
  CHECK(slow.traced->wall_ms == doctest::Approx(slow.latency_ms->p50).epsilon(1e-6));
  CHECK(std::abs(slow.traced->overhead_percent.value()) < 5);
  for (const char* words : {"Op times add up", "Traced runs were"}) CHECK_FALSE(warns(slow, words));
  CHECK(slow.traced->unattributed_ms < 0.02 * slow.traced->wall_ms);
  for (const Bottleneck& it : slow.bottlenecks) CHECK_FALSE(contains(it.evidence, "between ops"));
}

TEST_CASE_FIXTURE(SmallSweep, "the time of trials is apart from loading, and spent once" *
                                  doctest::test_suite("slow")) {
  choice.set(KernelChoice::trials);
  gpu.facts.memory_bytes += 12 << 20;
  const Result first = profile(model, options).results.at(0);
  CHECK(first.tuning_ms > 0);
  CHECK(first.load_ms > 0);
  CHECK(first.tuning_file == "cuda-v1-Stand-in-driver13000-both-sm90.tsv");
  const Result second = profile(model, options).results.at(0);
  CHECK_FALSE(second.tuning_ms);
  CHECK(second.tuning_file == first.tuning_file);
}

TEST_CASE("a result warns when the GPU waits for the host") {
  for (const double enqueue_ms : {0.1, 0.9}) {
    Report report{.results = {{.enqueue_ms = enqueue_ms, .latency_ms = LatencyStats{.p50 = 1}}}};
    analyze(report);
    CHECK(warns(report.results[0], "waits for the host") == (enqueue_ms == 0.9));
  }
}

TEST_CASE_FIXTURE(SmallSweep, "a reduced precision states its error against fp32") {
  options.precisions = {"fp32", "fp16"};
  options.fill_input = [](int64_t run, const Tensor& input) {
    std::ranges::copy(Tensor::random(input.shape(), run).data(), input.data().begin());
  };
  options.max_time_s = 0;
  std::vector<std::vector<float>> outputs;
  options.on_result = [&](const Result&, const Tensor& out) { outputs.push_back(out.to_vector()); };
  const Report report = profile(model, options);
  CHECK(report.results.at(1).relative_error > 0);
  CHECK(*report.results[1].relative_error / relative_error(outputs[1], outputs[0]) ==
        doctest::Approx(1));
}

TEST_CASE_FIXTURE(SmallSweep, "all is each device, and a precision that one lacks is skipped") {
  gpu.facts.major = 7;
  gpu.facts.minor = 5;
  options.devices = {"all"};
  options.precisions = {"fp16", "bf16"};
  options.concurrency = {2};
  const Report report = profile(model, options);
  REQUIRE(report.results.size() == 2);
  CHECK(report.results[1].device == "cuda:1");
  CHECK(report.results[1].latency_ms->samples == 8);
  CHECK(report.machine.gpus.size() == 2);
  CHECK(report.skipped.size() == 4);
  CHECK(report.failures.empty());
}

TEST_CASE_FIXTURE(SmallSweep, "requests under load come from the host, in batches of any size") {
  options.batch_sizes = {2};
  options.iterations = 5;
  options.rates = {1e6};
  const Load load = profile(model, options).results.at(0).load.value();
  CHECK(load.service_ms.samples == 5);
  CHECK(load.mean_batch_size > 1);
}

TEST_CASE_FIXTURE(SmallSweep, "the sweep goes on after a batch that does not fit") {
  options.batch_sizes = {1, 5000, 2};
  const Report report = profile(model, options);
  CHECK(report.results.size() == 2);
  CHECK(report.failures.at(0).batch_size == 5000);
  CHECK(contains(report.failures[0].error, "not enough memory on cuda:0"));
}

TEST_CASE_FIXTURE(SmallSweep, "a lost GPU ends the GPU's work, and not the CPU's") {
  options.devices = {"cuda", "cpu"};
  options.batch_sizes = {1, 2, 3};
  options.on_progress = [&](const SweepProgress& progress) {
    if (progress.index != 1 || progress.phase != "measuring") return;
    gpu.before_call = [](std::string_view) { throw detail::DeviceLost("an illegal address"); };
  };
  const Report report = profile(model, options);
  REQUIRE(report.results.size() == 4);
  CHECK(report.results[0].device == "cuda:0");
  CHECK(report.results[1].device == "cpu");
  REQUIRE(report.failures.size() == 1);
  CHECK(report.failures[0].error == "an illegal address");
  REQUIRE(report.skipped.size() == 1);
  CHECK(report.skipped[0].batch_size == 3);
}

}  // namespace tenscope::testing
