// A report stays short enough to read, and small enough to keep.
#include <fmt/core.h>

#include "profiler/planted.hpp"
#include "tenscope/analysis.hpp"
#include "tenscope/compare.hpp"

namespace tenscope::testing {
namespace {

/// Each result has a bottleneck of long names, a finding, suggestions and two warnings.
Report talkative_sweep(int models, int batches) {
  Report report{.tenscope_version = "1", .machine = {.cpu = "a CPU", .cores = 8}};
  for (int model = 0; model < models; ++model) {
    for (int batch = 1; batch <= batches; ++batch) {
      std::vector<std::string> layers;
      layers.reserve(4);
      std::vector<PlantedOp> ops;
      for (int64_t step = 0; step < 4; ++step) {
        layers.push_back(
            fmt::format("encoder.layers.encoder_layer_{}.self_attention.output", step));
        const int64_t flops = step == 0 ? 450'000'000 : 50'000'000;
        ops.push_back({{"linear", layers.back(), "", {}, {}, {}, flops, flops}, flops / 50});
      }
      Result& result = report.results.emplace_back(traced_result(ops, batch * kMs));
      result.model = fmt::format("model_{}", model);
      result.batch_size = result.inputs[0].shape[0] = batch;
      detail::fill_latency(result, std::vector(20 + batch, result.traced->wall_ms));
    }
  }
  analyze(report);
  return report;
}

int64_t lines_starting(const std::string& text, std::string_view start) {
  int64_t count = 0;
  for (size_t at = 0; at < text.size(); at = text.find('\n', at) + 1) {
    count += text.compare(at, start.size(), start) == 0 ? 1 : 0;
  }
  return count;
}

int64_t notes_in(const std::string& text) {
  return lines_starting(text, "  Bottleneck") + lines_starting(text, "  Finding") +
         lines_starting(text, "  Suggestion") + lines_starting(text, "  Warning");
}

Result with_many_ops(int64_t count, int64_t batch) {
  Result result = timed_result({1, 1, 1, 1, 1}, batch);
  result.traced = Traced{.runs = 1};
  result.memory = MemoryProfile{};
  for (int64_t i = 0; i < count; ++i) {
    const std::string layer = fmt::format("a.long.path.to.block.{}", i);
    const double ms = i == 7777 ? 1 : 1e-3 / 7;
    result.ops.push_back(
        {.name = layer + "/add", .layer = layer, .calls = 1, .time_ms = {ms}, .percent = ms});
    result.layers.push_back({.name = layer, .total_ms = ms});
    result.memory->at_peak.push_back({.origin = layer, .bytes = i});
  }
  return result;
}

}  // namespace

TEST_CASE("six results take 30 lines and sixteen take 45, with the answer after the table") {
  for (const auto& [models, batches] : {std::pair{3, 2}, {4, 4}, {1, 16}, {8, 2}, {16, 1}}) {
    Report report = talkative_sweep(models, batches);
    const std::string text = to_text(report);
    INFO(text);
    CHECK(lines_starting(text, "") <= (models * batches == 6 ? 30 : 45));
    CHECK(notes_in(text) <= 5);
    CHECK(notes_in(text) >= 3);
    CHECK(text.find("Too few samples") == text.rfind("Too few samples"));
    CHECK(lines_starting(text, "  Best") == (batches > 1 ? models : 0));
    CHECK(lines_starting(text, "  kind") == 0);
    if (models > 4) continue;
    CHECK(contains(
        text,
        fmt::format("model_0: batch 1 for latency (13.0 ms); batch {} for throughput", batches)));
    apply_budget(report, {.latency_ms = 20});
    const std::string budgeted = to_text(report);
    CHECK(budgeted.find("within 20 ms") < budgeted.find("Bottleneck"));
    CHECK(lines_starting(budgeted, "") <= (models * batches == 6 ? 30 : 45));
  }
}

TEST_CASE("a breakdown comes when it is asked for, or for a single configuration") {
  CHECK(lines_starting(to_text(talkative_sweep(1, 1)), "  kind") == 1);
  CHECK(notes_in(to_text(talkative_sweep(1, 1))) <= 5);
  const std::string full = to_text(talkative_sweep(3, 2), {Breakdown::kind});
  CHECK(lines_starting(full, "  kind") == 6);
  CHECK(lines_starting(full, "  Finding") == 6);
}

TEST_CASE("every format of a contended sweep says so first") {
  Report report = talkative_sweep(1, 2);
  report.results[1].contention_percent = 41.5;
  analyze(report);
  const std::string notice =
      "The machine was busy: other work took 42% of the cores asked for, in 1 of 2";
  CHECK(to_text(report).starts_with(notice));
  CHECK_FALSE(contains(to_text(report), "Best"));
  CHECK(to_markdown(report).starts_with("### " + notice));
  CHECK(contains(to_html(report), notice));
  CHECK(contains(to_csv(report), ",\"Other work took 42%"));
  CHECK(contains(to_csv(report), ",41.5,"));
  CHECK(contains(recommend(report, {}).choices.at(0).reason, "The machine was busy"));
}

TEST_CASE("a result is named by its free sizes, and no format repeats its many inputs") {
  Report report{.results = {with_many_ops(200, 1), with_many_ops(200, 1)}};
  for (int64_t past = 256; Result & result : report.results) {
    result.inputs.assign(200, {"cache", "f32", {1, 12, past, 64}});
    result.sizes = {{"past", past}};
    past *= 2;
  }
  for (const std::string& text :
       {to_text(report, {Breakdown::kind}), to_markdown(report), to_ops_csv(report),
        to_text(compare({&report, 1}, {&report, 1}))}) {
    CHECK(contains(text, "past=512"));
    CHECK_FALSE(contains(text, "x512x"));
  }
  // The first release saved no sizes, and its results still match.
  Report released = report;
  for (Result& result : released.results) result.sizes.clear();
  CHECK(contains(to_text(released), "200 of 12x512x64"));
  CHECK(to_ops_csv(released).size() < 400 * 250);
  CHECK(compare({&released, 1}, {&report, 1}).changes.size() == 2);
}

TEST_CASE("a saved report keeps 10,000 samples, and the statistics of all") {
  std::vector<double> samples(200'001);
  for (size_t i = 0; i < samples.size(); ++i)
    samples[i] = 1 + static_cast<double>(i * 7919 % samples.size()) / 1000;
  const Report report{.results = {timed_result(samples)}};
  const std::string json = to_json(report);
  CHECK(json.size() < 250'000);
  const Report saved = report_from_json(json);
  CHECK((to_json(saved) == json));
  const Result& result = saved.results.at(0);
  CHECK(result.samples_ms.size() == 10'000);
  CHECK(std::ranges::max(result.samples_ms) == 201);
  CHECK_FALSE(std::ranges::is_sorted(result.samples_ms));
  CHECK(result.latency_ms->samples == 200'001);
  CHECK(result.latency_ms->p99 == exactly(199));
  CHECK(contains(recommend(saved, {.latency_ms = 200}).choices[0].reason,
                 "p99 199 ms over 200,001 runs"));
  CHECK(recommend(saved, {.latency_ms = 200}).choices[0].proven);
  CHECK_FALSE(recommend(saved, {.latency_ms = 198.99}).choices[0].result);
  CHECK(report_from_json(to_full_json(report)).results.at(0).samples_ms.size() == 200'001);
}

TEST_CASE("a report of 10,000 steps is under 5 MB, and says what it left out") {
  const Report report{.results = {with_many_ops(10'000, 1), with_many_ops(10'000, 4)}};
  const std::string json = to_json(report);
  CHECK(json.size() < 5'000'000);
  Report saved = report_from_json(json);
  CHECK((to_json(saved) == json));
  const Result& result = saved.results.at(0);
  CHECK(std::ssize(result.ops) + result.omitted.ops == 10'000);
  CHECK(std::ssize(result.layers) + result.omitted.layers == 10'000);
  CHECK(result.ops.back().layer == "a.long.path.to.block.7777");
  CHECK(contains(to_text(saved, {Breakdown::op}), "and 9,990 smaller ops"));
  analyze(saved);
  CHECK((to_json(saved) == json));
}

TEST_CASE("the best configuration names one caller too, and fits the cores") {
  Report report{.machine = {.cores = 2}};
  for (const int callers : {1, 2, 8}) {
    Result& result = report.results.emplace_back(timed_result(std::vector(50, 10.0 + callers)));
    result.threads = 1;
    result.concurrency = callers;
    result.samples_per_second = 1000 * callers / (10.0 + callers);
  }
  CHECK(contains(to_text(report), "1 caller for latency (11.0 ms); 2 callers for throughput"));
}

TEST_CASE("time between ops is not laid to the model's steps") {
  Report report{.results = {traced_result({{{.kind = "relu", .bytes = 8}, 100}}, kMs)}};
  analyze(report);
  const std::string text = to_text(report);
  INFO(text);
  CHECK(contains(text, "1.00 ms of a run passes"));
  CHECK_FALSE(contains(text, "Most to gain"));
}

TEST_CASE("many inputs leave less room for the tables") {
  Report report{.results = {with_many_ops(20'000, 1), with_many_ops(20'000, 4)}};
  for (Result& result : report.results) {
    result.inputs.assign(20'000, {"past_key_values.10000.value", "f32", {1, 12, 512, 64}});
  }
  CHECK(to_json(report).size() < 5'000'000);
}

}  // namespace tenscope::testing
