// The verdict across models, and the gates on p99, FLOPs and accuracy, on planted results.
#include <doctest/doctest.h>

#include "support/checks.hpp"
#include "tenscope/analysis.hpp"
#include "tenscope/compare.hpp"
#include "tenscope/detail/snapshot.hpp"
#include "tenscope/detail/statistics.hpp"
#include "tenscope/error.hpp"

namespace tenscope::testing {
namespace {

/// From `ms` to 1% more.
std::vector<double> near(double ms, int count) {
  std::vector<double> samples;
  samples.reserve(count);
  for (int i = 0; i < count; ++i) samples.push_back(ms * (1 + 0.0001 * (i * 37 % 101)));
  return samples;
}

Result candidate(std::string model, double ms, std::optional<double> top1 = {}) {
  Result result{.model = std::move(model), .device = "cpu", .precision = "fp32", .flops = 1000};
  result.memory_bytes = MemoryBytes{.peak = 100};
  detail::fill_latency(result, near(ms, 400));
  if (top1) result.accuracy = Accuracy{.samples = 5000, .top1_percent = top1};
  return result;
}

Result under_load(Result result, double rate, double ms) {
  Load& load = result.load.emplace(Load{.rate = rate, .samples_ms = near(ms, 400)});
  load.latency_ms = detail::latency_stats(load.samples_ms);
  load.overloaded = rate * result.latency_ms->mean >= 1000;
  load.predicted_ms = ms;
  return result;
}

std::vector<std::string> reasons(const Recommendation& verdict) {
  std::vector<std::string> all;
  all.reserve(verdict.losses.size());
  for (const Loss& loss : verdict.losses) all.push_back(loss.reason);
  return all;
}

TEST_CASE("the most accurate within the budget wins, and queueing changes which that is") {
  Report report{.results = {candidate("small", 5, 70), candidate("medium", 13.6, 80),
                            candidate("large", 90, 85), candidate("tiny", 2, 60)}};
  const Budget budget{.latency_ms = 30};
  const Recommendation alone = recommend(report, budget);
  CHECK(alone.best == 1);
  CHECK(alone.runner_up == 0);
  CHECK(alone.proven);
  CHECK(contains(alone.reason, "leaves out queueing"));
  CHECK(!contains(alone.reason, "chance"));

  const std::vector<double> with_queue_ms = {9, 65, 4000, 3};
  for (size_t i = 0; i < 4; ++i)
    report.results[i] = under_load(report.results[i], 40, with_queue_ms[i]);
  apply_budget(report, budget);
  CHECK(report.recommendation->best == 0);
  CHECK(report.recommendation->runner_up == 3);
  CHECK(reasons(*report.recommendation) ==
        std::vector<std::string>{"35.6 ms over", "overloaded", "top-1 10.0 lower"});
  CHECK(!contains(report.recommendation->reason, "leaves out"));
  for (const std::string& text : {to_text(report), to_markdown(report)}) {
    CHECK(text.find("Most accurate within 30 ms at p99, at 40 requests/s") < text.find("medium"));
    CHECK(!contains(text, "4040"));  // what the overloaded queue reached
  }
}

TEST_CASE("a verdict over nine results keeps to 30 lines, whatever there is to warn of") {
  Report report{.skipped = {3, {"large", "cpu", 4, "a smaller size is over the latency budget"}}};
  for (int i = 0; i < 9; ++i) {
    Result& result = report.results.emplace_back(
        under_load(candidate("net " + std::to_string(i), 5, 70 + i), 40, 9));
    result.warnings = {std::string(250, static_cast<char>('a' + i))};
    const std::vector<std::string> words(4, "--" + std::string(30, 'x'));
    result.reproduction = {words, words, {".rates = {40}"}, "net"};
  }
  apply_budget(report, {.latency_ms = 30});
  CHECK(std::ranges::count(to_text(report), '\n') <= 30);
  CHECK(contains(to_text(report), "Skipped     3 configurations"));
  CHECK(contains(to_text(report, {.by = Breakdown::kind}), "large, cpu, batch 4"));
}

TEST_CASE("without labels the fastest wins, and the runner-up is another model") {
  Report report{.results = {candidate("a", 10), candidate("a", 5), candidate("b", 20)}};
  report.results[1].threads = 2;
  const Recommendation verdict = recommend(report, {});
  CHECK(verdict.criterion == "throughput");
  CHECK(verdict.best == 1);
  CHECK(verdict.runner_up == 2);
  CHECK(reasons(verdict) == std::vector<std::string>{"2.00x slower", "4.00x slower"});
}

TEST_CASE("the verdict is for the highest rate at which anything fits") {
  const Report report{.results = {under_load(candidate("a", 5, 70), 40, 9),
                                  under_load(candidate("a", 5, 70), 80, 15),
                                  under_load(candidate("a", 5, 70), 400, 900),
                                  under_load(candidate("b", 8, 80), 40, 20),
                                  under_load(candidate("b", 8, 80), 80, 50)}};
  const Recommendation verdict = recommend(report, {.latency_ms = 30});
  CHECK(verdict.best == 1);
  CHECK(contains(verdict.reason, "Nothing fits at 400 requests/s"));
}

TEST_CASE("if nothing fits, the nearest miss is named") {
  Report report{.results = {candidate("slow", 90), candidate("near", 33), candidate("large", 1)}};
  report.results[2].memory_bytes->peak = 400;
  apply_budget(report, {.latency_ms = 30, .memory_bytes = 200});
  CHECK(!report.recommendation->best);
  CHECK(report.recommendation->nearest_miss == 1);
  CHECK(contains(to_text(report), "Nearest     near: 3.33 ms over"));
}

TEST_CASE("a lucky run under load proves nothing, nor does a lead on few samples") {
  Report report{.results = {under_load(candidate("a", 9, 81), 40, 25),
                            under_load(candidate("b", 5, 80), 40, 9)}};
  report.results[0].load->predicted_ms = 35;
  const Recommendation verdict = recommend(report, {.latency_ms = 30});
  CHECK(verdict.best == 0);
  CHECK(!verdict.proven);
  CHECK(contains(verdict.reason, "predicted to give 35.0 ms"));
  CHECK(contains(verdict.reason, "may be chance"));
}

TEST_CASE("reports of one budget get one verdict across their machines") {
  Report slow{.results = {candidate("a", 20, 70), candidate("b", 50, 80)}};
  Report fast{.results = {candidate("a", 10, 70), candidate("b", 25, 80)}};
  for (Report* report : {&slow, &fast}) apply_budget(*report, {.latency_ms = 30});
  const Report both = rank({{"laptop", slow}, {"server", fast}});
  const Result& best = both.results.at(both.recommendation.value().best.value());
  CHECK(best.model == "b");
  CHECK(best.source == "server");

  apply_budget(fast, {});
  CHECK(rank({{"laptop", slow}, {"server", fast}}).recommendation.value().budget.latency_ms == 30);
  apply_budget(fast, {.latency_ms = 31});
  fast.results[0].weights_source = "a.onnx";
  CHECK(!rank({{"laptop", slow}, {"server", fast}}).recommendation);
}

TEST_CASE("what was not run under load does not beat what was") {
  const Report report{.results = {candidate("a", 5), under_load(candidate("a", 5), 400, 900)}};
  const Recommendation verdict = recommend(report, {.latency_ms = 30});
  CHECK(!verdict.best);
  CHECK(reasons(verdict) == std::vector<std::string>{"not run under load", "overloaded"});
}

TEST_CASE(
    "a new budget replaces the old one in the command, but for the loss that shaped the model") {
  Report report{.results = {candidate("a", 5)}};
  report.results[0].reproduction = {
      {"--latency-budget-ms", "1", "--max-accuracy-loss", "0.5", "--data", "d"},
      {},
      {".batch_sizes = {1}", ".budget = Budget{}", ".data = \"d\""},
      "a"};
  apply_budget(report, {.memory_bytes = 512});
  const Reproduction again = report.results[0].reproduction.value();
  CHECK(again.arguments == std::vector<std::string>{"--data", "d", "--memory-budget", "512",
                                                    "--max-accuracy-loss", "0.5"});
  CHECK(again.sweep_options.at(1) ==
        ".budget = Budget{.memory_bytes = 512, .max_accuracy_loss = 0.5}");
}

TEST_CASE("a recommendation that was saved without a verdict gets one") {
  Report report{.results = {candidate("a", 20), candidate("b", 10)}};
  report.recommendation = Recommendation{{.latency_ms = 30}, {}};
  CHECK(report_from_json(to_json(report)).recommendation.value().best == 1);
}

TEST_CASE("the command stays whole when it is wrapped, and odd text stays text") {
  Report report{.results = {candidate("a", 1)}};
  const std::string path = std::string(70, 'p') + " it's ```";
  report.results[0].reproduction = {
      {"--model", path, "--data", path}, {".threads = 1"}, {}, "a\"b"};
  apply_budget(report, {});
  const std::string quoted = "'" + std::string(70, 'p') + " it'\\''s ```'";
  CHECK(contains(to_text(report), "--model " + quoted + " \\\n"));
  CHECK(contains(to_text(report), R"(profile(load_model("a\"b", {.threads = 1})))"));
  CHECK(contains(to_markdown(report), "\n      --data " + quoted + "\n"));
}

Comparison::Gate gate_of(const Result& before, const Result& after, const CompareOptions& options) {
  return compare(std::vector{Report{.results = {before}}}, std::vector{Report{.results = {after}}},
                 options)
      .gate;
}

TEST_CASE("gates on FLOPs, p99 and accuracy") {
  using enum Comparison::Gate;
  const Result before = under_load(candidate("a", 5, 80), 40, 10);
  Result after = under_load(candidate("a", 5.001, 79), 40, 13);
  after.flops = 1100;
  CHECK(gate_of(before, after, {.fail_above_percent = 5}) == passed);
  CHECK(gate_of(before, after, {.fail_flops_above_percent = 10}) == passed);
  CHECK(gate_of(before, after, {.fail_flops_above_percent = 9}) == failed);
  CHECK(gate_of(before, after, {.fail_p99_above_percent = 35}) == passed);
  CHECK(gate_of(before, after, {.fail_p99_above_percent = 25}) == failed);
  CHECK(gate_of(before, after, {.fail_accuracy_loss = 1}) == passed);
  CHECK(gate_of(before, after, {.fail_accuracy_loss = 0.5}) == failed);

  after.load->samples_ms.resize(100);
  CHECK(gate_of(before, after, {.fail_p99_above_percent = 35}) == too_noisy);
  after.load->overloaded = true;
  CHECK(gate_of(before, after, {.fail_p99_above_percent = 1000}) == failed);
  after.accuracy = Accuracy{.samples = 9, .agreement_percent = 100, .relative_error = 0};
  CHECK(gate_of(after, after, {.fail_accuracy_loss = 1}) == too_noisy);
  after.accuracy.reset();
  CHECK(gate_of(before, after, {.fail_accuracy_loss = 1}) == too_noisy);
  CHECK_THROWS_AS(gate_of(before, after, {.fail_accuracy_loss = -1}), InvalidInput);
}

TEST_CASE("two models are compared under one name, even in two precisions") {
  const std::vector before = {Report{.results = {candidate("v1", 10)}}};
  std::vector after = {Report{.results = {candidate("v2", 5)}}};
  CHECK_THROWS_AS(compare(before, after), InvalidInput);
  CHECK(compare(before, after, {.as_model = "net"}).changes.at(0).name == "net");
  after[0].results[0].precision = "int8";
  const Change change = compare(before, after, {.as_model = "net"}).changes.at(0);
  CHECK(change.name == "net (fp32 to int8)");
  CHECK(change.verdict == Change::Verdict::faster);
  after[0].results.push_back(candidate("v3", 5));
  CHECK_THROWS_WITH_AS(compare(before, after, {.as_model = "net"}),
                       doctest::Contains(R"(the new has "v2" and "v3")"), InvalidInput);
}

}  // namespace
}  // namespace tenscope::testing
