#include "tenscope/analysis.hpp"

#include "profiler/planted.hpp"

namespace tenscope::testing {
using namespace detail;
namespace {

constexpr int64_t kMega = 1'000'000;
const std::vector<int64_t> row_shape = {1, 64};

/// At 80 GFLOP/s, under the ceiling of 100.
PlantedOp gemm(int32_t step, int64_t time_ms = 1) {
  const int64_t flops = 80 * kMega * time_ms;
  return {{"linear", "", "", {}, {}, row_shape, flops, flops, kMega, {}, step}, time_ms * kMs};
}

/// At 8 GB/s, under the ceiling of 10.
PlantedOp streaming(std::string_view kind, int64_t time_ms) {
  return {{kind, "", "", {}, {}, row_shape, 0, kMega, 8 * kMega * time_ms}, time_ms * kMs};
}

Result analyzed(std::vector<Result> results, int cores = 1, const Thresholds& thresholds = {}) {
  Report report{.machine = {.cores = cores}, .results = std::move(results)};
  analyze(report, thresholds);
  const std::string once = to_json(report);
  analyze(report, thresholds);
  CHECK(to_json(report) == once);
  return report.results.at(0);
}

std::vector<std::string> finding_kinds(const Result& result) {
  std::vector<std::string> kinds;
  kinds.reserve(result.findings.size());
  for (const Finding& finding : result.findings) kinds.push_back(finding.kind);
  return kinds;
}

Suggestion only_suggestion(const Result& result, std::string_view category) {
  REQUIRE(result.suggestions.size() == 1);
  CHECK(result.suggestions[0].category == category);
  return result.suggestions[0];
}

}  // namespace

TEST_CASE("a clean workload draws no finding, suggestion or warning") {
  for (const int steps : {1, 3, 20}) {
    std::vector<PlantedOp> ops;
    ops.reserve(steps);
    for (int step = 0; step < steps; ++step) ops.push_back(gemm(step));
    const Result result = analyzed({traced_result(ops)});
    CHECK(result.findings.empty());
    CHECK(result.suggestions.empty());
    CHECK(result.warnings.empty());
    REQUIRE(result.bottlenecks.size() == 1);
    CHECK(result.bottlenecks[0].kind == "compute");
    CHECK(result.bottlenecks[0].when == "throughout");
  }
}

TEST_CASE("a bandwidth-bound op and a compute-bound one are told apart") {
  const Result traced = traced_result({gemm(0, 2), streaming("add", 8)});
  const Result result = analyzed({traced});
  CHECK(result.ops[0].bound == "compute");
  CHECK(result.ops[0].intensity == 160);
  CHECK(*result.ops[0].roof_percent == exactly(80));
  CHECK(result.ops[1].bound == "memory");
  CHECK(*result.ops[1].roof_percent == exactly(80));
  REQUIRE(result.bottlenecks.size() == 2);
  CHECK(result.bottlenecks[0].kind == "memory_bandwidth");
  CHECK(result.bottlenecks[0].severity == "high");
  CHECK(result.bottlenecks[0].percent == exactly(80));
  CHECK(result.bottlenecks[0].ops == std::vector<std::string>{"add"});
  CHECK(result.bottlenecks[1].when == "early in a run");
  CHECK(contains(result.bottlenecks[1].evidence, "80% of the ceiling of 100 GFLOP/s"));
  CHECK(result.findings.at(0).subject == "add");
  CHECK(analyzed({traced}, 1, {.op_percent = 90}).findings.empty());
}

TEST_CASE("a storm of tiny ops is dispatch overhead, which a larger batch would share") {
  const PlantedOp tiny{{.kind = "add", .executed_flops = 4, .bytes = 48}, 200, 20'000};
  const Result result = analyzed({traced_result({tiny}, 6 * kMs)});
  CHECK(result.ops[0].bound == "overhead");
  CHECK(result.bottlenecks.at(0).kind == "dispatch_overhead");
  CHECK(result.bottlenecks.at(0).percent == exactly(100));
  CHECK(finding_kinds(result) == std::vector<std::string>{"many_calls"});
  CHECK(warns(result, "add up to 40.0%"));
  CHECK(*only_suggestion(result, "batch_size").gain_ms == exactly(7.5));
}

TEST_CASE("a slow matrix op is found") {
  PlantedOp slow = gemm(0);
  slow.ns = 100 * kMs;
  const Result result = analyzed({traced_result({slow})});
  CHECK(finding_kinds(result) == std::vector<std::string>{"slow_matrix_op"});
  CHECK(result.findings[0].value == exactly(0.8));
}

TEST_CASE("host copies, and a GPU that waits for the host, are bottlenecks") {
  Result result = traced_result({gemm(0)});
  result.transfer_ms = 3;
  CHECK(analyzed({result}).bottlenecks.at(0).kind == "transfer");
  CHECK(analyzed({result}).bottlenecks.at(0).percent == exactly(75));
  result.enqueue_ms = 0.95;
  CHECK(analyzed({result}).bottlenecks.at(0).kind == "dispatch_overhead");
}

TEST_CASE("a session's bottlenecks follow its scopes' tags and declared work") {
  Planted session;
  const auto spend = [&](const char* name, const ScopeOptions& options, int64_t time_ms) {
    TENSCOPE_SCOPE(name, options);
    session.pass(time_ms * kMs);
  };
  spend("think", {.flops = 1500 * kMega}, 20);
  CHECK(session.result().bottlenecks.at(0).kind == "none");
  {
    TENSCOPE_SCOPE("fetch", {.tag = Tag::network});
    spend("wait for the reply", {}, 40);
  }
  spend("read", {.tag = Tag::io}, 28);
  spend("lock", {.tag = Tag::synchronization}, 12);
  session.pass(1000 * kMs);
  Result result = session.result();
  result.ceilings = Ceilings{100, 10e9};
  std::vector<std::pair<std::string, double>> found;
  for (const Bottleneck& b : analyzed({result}).bottlenecks) found.emplace_back(b.kind, b.percent);
  CHECK(found ==
        decltype(found){{"network", 40}, {"io", 28}, {"compute", 20}, {"synchronization", 12}});
  CHECK(result.bottlenecks.at(0).when == "in wait for the reply");
  CHECK(result.findings.at(0).subject == "wait for the reply");
}

TEST_CASE("a large allocation and a leak are found with their origins, but weights are neither") {
  Planted session;
  session.alive({address(1), 4500, MemoryUse::weights});
  record_alloc(address(2), 100, "table");
  record_free(address(2));
  CHECK(session.result().findings.empty());

  record_alloc(address(2), 6500, "frame");
  const int line = __LINE__ + 1;
  for (uintptr_t i = 10; i < 20; ++i) record_alloc(address(i), 100, "cache entry");
  record_free(address(2));
  const Result result = session.result();
  REQUIRE(finding_kinds(result) == std::vector<std::string>{"large_allocation", "leak"});
  CHECK(result.findings[0].subject == "frame");
  CHECK(result.findings[1].value == exactly(100 / 12.0));
  CHECK(result.memory_bytes->application == 7500);
  CHECK(result.memory->leaks.at(0).line == line);
  CHECK(result.memory->leaks.at(0).blocks == 10);
  CHECK(only_suggestion(result, "memory").gain_bytes == 1000);
}

TEST_CASE("the weights of many layers count as one part of the peak") {
  Planted session;
  for (uintptr_t i = 1; i <= 20; ++i) {
    const std::string layer = "layer" + std::to_string(i);
    session.alive({address(i), 30, MemoryUse::weights, &intern_op({.layer = layer})});
  }
  session.alive({address(50), 400});
  session.dead(50);
  CHECK(session.result().findings.empty());
  CHECK(contains(to_text(session.profiler.report()), "weights          20  600 B"));
}

TEST_CASE("a change that the sweep tried is suggested with its measured gain") {
  const auto steady = [](double ms) { return std::vector(10, ms); };
  const Result base = timed_result(steady(10));
  const auto tried = [&](double latency_ms, auto change) {
    Result peer = timed_result({});
    change(peer);
    fill_latency(peer, steady(latency_ms));
    return peer;
  };
  const Suggestion batch =
      only_suggestion(analyzed({base, timed_result(steady(28), 4)}), "batch_size");
  CHECK(batch.action == "Use batch 4");
  CHECK(batch.basis == "measured");
  CHECK(batch.priority == "high");
  CHECK(*batch.gain_ms == exactly(3));
  CHECK(analyzed({base, timed_result(steady(39), 4)}).suggestions.empty());
  CHECK(analyzed({base, tried(1, [](Result& r) { r.model = "other"; })}).suggestions.empty());

  const Result threaded = tried(6, [](Result& r) { r.threads = 2; });
  CHECK(only_suggestion(analyzed({base, threaded}, 2), "threads").action == "Use 2 threads");
  CHECK(analyzed({base, threaded}, 1).suggestions.empty());
  const Result callers = tried(10, [](Result& r) { r.concurrency = 2; });
  const Suggestion shared = only_suggestion(analyzed({threaded, callers}, 2), "concurrency");
  CHECK(shared.action == "Use 2 callers on 1 thread each");
  CHECK(*shared.gain_ms == exactly(1));
}

TEST_CASE("a change that was not tried gets a gain from the run's own figures") {
  const Result base = traced_result({gemm(0, 8), streaming("relu", 1), streaming("softmax", 1)});
  const Suggestion threads = only_suggestion(analyzed({base}, 4), "threads");
  CHECK(threads.basis == "estimated");
  CHECK(*threads.gain_ms == doctest::Approx(6).epsilon(0.01));

  Result slower = base;
  slower.threads = 4;
  fill_latency(slower, {11});
  CHECK(analyzed({base, slower}, 4).suggestions.empty());

  Result eager = base;
  eager.mode = "eager";
  eager.ops[1].fusable = true;
  CHECK(*only_suggestion(analyzed({eager}), "planning").gain_ms == exactly(1));

  Result blas = traced_result({{gemm(0, 17).description, 20 * kMs}});
  blas.kernels = "blas";
  blas.ops[0].tuned_flops = blas.ops[0].executed_flops;
  CHECK(*only_suggestion(analyzed({blas}), "kernels").gain_ms == exactly(4));
  *blas.ops[0].tuned_flops /= 2;
  CHECK(*only_suggestion(analyzed({blas}), "kernels").gain_ms == exactly(12));

  // The second step does half of the first's arithmetic, for the same FLOPs of the model.
  Result waiting = traced_result({gemm(0, 8), {gemm(1, 4).description, 12 * kMs}});
  waiting.ops[1].kind = "conv2d";
  waiting.ops[1].flops = waiting.ops[0].flops;
  CHECK(*only_suggestion(analyzed({waiting}), "tuning").gain_ms == exactly(4));
  waiting.tuning_file = "t.json";
  CHECK(analyzed({waiting}).suggestions.empty());

  Result gpu = base;
  gpu.device = "cuda:0";
  gpu.memory_bytes->peak = 1000;
  gpu.ceilings->other_precisions = {{"tf32", 200}, {"fp16", 400}};
  const Suggestion precision = only_suggestion(analyzed({gpu}, 4), "precision");
  CHECK(precision.action == "Use fp16");
  CHECK(*precision.gain_ms == exactly(6 + 0.5 + 0.5));
  CHECK(precision.gain_bytes == 500);
}

TEST_CASE("a long run whose threads shared one core says so") {
  const auto says_so = [](int threads, double run_ms, double cpu_percent) {
    Result result = traced_result({gemm(0)});
    result.threads = threads;
    fill_latency(result, std::vector(5, run_ms));
    result.utilization.cpu_percent = cpu_percent;
    add_self_checks(result, {.type = "Release"});
    return warns(result, "threads together got only");
  };
  CHECK(says_so(2, 40, 101));
  CHECK_FALSE(says_so(2, 40, 190));
  CHECK_FALSE(says_so(1, 40, 101));
  CHECK_FALSE(says_so(2, 0.1, 101));
}

TEST_CASE("a result checks itself") {
  Result result = traced_result({gemm(0)});
  result.flops += 2;
  result.ceilings->gflops = 40;
  fill_latency(result, std::vector(40, 1.0));
  result.utilization.cpu_percent = 33;
  result.traced->overhead_percent = 53;
  add_self_checks(result, {.type = "Debug"});
  CHECK(warns(result, "only 33% of a core"));
  CHECK(warns(result, "53% slower than untraced"));
  CHECK(warns(result, "not optimised"));
  CHECK(warns(result, "add up to 80,000,000 FLOPs, but the model has 80,000,002"));
  CHECK(warns(result, "80.0 GFLOP/s, which passes the measured ceiling of 40.0"));
  CHECK(warns(result, "p95 takes 59"));
}

TEST_CASE("a gain within the scatter of the samples is not suggested") {
  const Result four = timed_result({40, 40, 41, 41, 42}, 4);
  CHECK(analyzed({timed_result({10, 10, 10, 10, 30}), four}).suggestions.empty());
  CHECK(analyzed({timed_result({9, 10, 12, 15, 17}), four}).suggestions.empty());
  CHECK(analyzed({timed_result({12}), timed_result({20}, 4)}).suggestions.empty());

  Result unsteady = traced_result({gemm(0, 1), streaming("relu", 4)});
  CHECK(only_suggestion(analyzed({unsteady}, 2), "threads").gain_percent > 9);
  fill_latency(unsteady, {4, 6, 5, 4, 6});
  CHECK(analyzed({unsteady}, 2).suggestions.empty());
}

TEST_CASE("a gain is called measured only with ten runs a side") {
  const auto basis = [](size_t runs) {
    const Result four = timed_result(std::vector(runs, 28.0), 4);
    return only_suggestion(analyzed({timed_result(std::vector(50, 10.0)), four}), "batch_size")
        .basis;
  };
  CHECK(basis(9) == "estimated");
  CHECK(basis(10) == "measured");
}

TEST_CASE("no gain is claimed over a result whose physical core was shared") {
  Result one = timed_result(std::vector(10, 14.0));
  Result four = timed_result(std::vector(10, 40.0), 4);
  one.issue_rate = four.issue_rate = 10.7;
  CHECK(analyzed({one, four}).suggestions.size() == 1);
  one.issue_rate = 7;
  CHECK(analyzed({one, four}).suggestions.empty());
}

TEST_CASE("a suggestion keeps to the budget") {
  const auto actions = [](std::vector<Result> results, const Budget& budget) {
    Report report{.machine = {.cores = 1}, .results = std::move(results)};
    analyze(report);
    apply_budget(report, budget);
    std::string text;
    for (const Suggestion& suggestion : report.results[0].suggestions) text += suggestion.action;
    return text;
  };
  std::vector<Result> sweep;
  for (const auto& [ms, batch] : {std::pair{10.0, 1}, {16, 2}, {24, 4}}) {
    sweep.emplace_back(timed_result(std::vector(20, ms), batch)).memory_bytes =
        MemoryBytes{.peak = batch};
  }
  CHECK(actions(sweep, {}) == "Use batch 4");
  CHECK(actions(sweep, {.latency_ms = 20}) == "Use batch 2");
  CHECK(actions(sweep, {.memory_bytes = 3}) == "Use batch 2");
  CHECK(actions(sweep, {.latency_ms = 12}).empty());

  // Four times the batch would take 4 ms for the product, and still 1 ms between ops.
  Result idle = traced_result({gemm(0)}, kMs);
  idle.memory_bytes = MemoryBytes{.weights = 100, .activations = 10, .peak = 110};
  CHECK(actions({idle}, {.latency_ms = 5.1, .memory_bytes = 140}) == "Use batch 4");
  CHECK(actions({idle}, {.latency_ms = 4.9}).empty());
  CHECK(actions({idle}, {.memory_bytes = 139}).empty());
  idle.fixed_batch = true;
  CHECK(actions({idle}, {}).empty());
}

TEST_CASE("a larger batch is suggested for weights that come from main memory") {
  // 10 MB at 5 GB/s take 2 ms, and 85 MFLOP at 85 GFLOP/s take 1 ms.
  Result result = traced_result(
      {{{.kind = "linear", .flops = 85 * kMega, .executed_flops = 85 * kMega, .bytes = 10 * kMega},
        2 * kMs}});
  result.ceilings = Ceilings{100, 10e9, {{3, 32 * kMega, 100e9, 50e9}}, {}, 5e9};
  result.ops[0].input_shapes = {{17, 2500}, {1000, 2500}};
  result.ops[0].output_shape = {17, 1000};
  result.ops[0].operands = {{"read", 10 * kMega, 100 * kMega}};
  CHECK(*only_suggestion(analyzed({result}), "batch_size").gain_ms == exactly(1));
  std::swap(result.ops[0].input_shapes[0], result.ops[0].input_shapes[1]);
  CHECK(analyzed({result}).suggestions.empty());
}

TEST_CASE("ops are ranked by their medians, which one disturbed run does not move") {
  Planted session;
  for (const int64_t first_ms : {1, 50, 2, 1, 3}) {
    const Profiler::Run run(session.profiler);
    session.op({.kind = "first", .layer = "a", .where = std::source_location::current()},
               first_ms * kMs);
    session.op({.kind = "second", .layer = "b", .where = std::source_location::current()}, 6 * kMs);
  }
  Result result = timed_result({8});
  fill_profile(result, snapshot(session.profiler));
  // numpy.percentile([1, 50, 2, 1, 3], [25, 50, 75])
  CHECK(result.ops[0].time_ms.p25 == 1);
  CHECK(result.ops[0].time_ms.p50 == 2);
  CHECK(result.ops[0].time_ms.p75 == 3);
  CHECK(result.ops[0].time_ms.mean == exactly(11.4));
  CHECK(result.ops[0].percent == 25);
  CHECK(result.kinds[0].name == "second");
  CHECK(result.layers[0].total_ms == 2);
  CHECK(result.lines[0].total_ms == exactly(2));
  CHECK(result.traced->ops_ms == exactly(17.4));
  const std::string text = to_text({.results = {result}}, {Breakdown::op, 1});
  CHECK(contains(text, "b/second"));
  CHECK_FALSE(contains(text, "a/first"));
  CHECK(contains(to_text({.results = {result}}, {Breakdown::op}), "2.00    100%  25.0%"));
}

TEST_CASE("an op whose events were dropped has no median") {
  Planted session({.max_events = 2});
  for (int call = 0; call < 3; ++call) session.op({.kind = "add"}, kMs);
  CHECK_FALSE(session.result().ops.at(0).time_ms.p50);
}

TEST_CASE("a contended result says so first, and concludes nothing from its timings") {
  Result quiet =
      traced_result({gemm(0, 8), streaming("relu", 1), streaming("softmax", 1)}, 2 * kMs);
  quiet.warnings = {"an earlier warning"};
  quiet.contention_percent = 9;
  const Result judged = analyzed({quiet}, 4);
  CHECK_FALSE(warns(judged, "Other work"));
  CHECK(judged.bottlenecks.size() * judged.findings.size() * judged.suggestions.size() > 0);

  Result busy = quiet;
  SUBCASE("in the untraced runs") { busy.contention_percent = 33; }
  SUBCASE("in the traced runs") { busy.traced->contention_percent = 33; }
  const Result result = analyzed({busy}, 4);
  CHECK(result.warnings.at(0).starts_with("Other work took 33% of the cores asked for"));
  CHECK_FALSE(warns(result, "add up to"));
  CHECK(result.bottlenecks.size() + result.findings.size() + result.suggestions.size() == 0);
  CHECK_FALSE(result.ops[0].bound);
  CHECK_FALSE(result.ops[0].roof_percent);

  Result faster = busy;
  faster.batch_size = faster.inputs[0].shape[0] = 4;
  fill_latency(faster, busy.samples_ms);
  for (const Suggestion& s : analyzed({quiet, faster}).suggestions)
    CHECK(s.category != "batch_size");
}

}  // namespace tenscope::testing
