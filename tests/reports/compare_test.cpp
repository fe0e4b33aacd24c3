#include "tenscope/compare.hpp"

#include <random>

#include "compare/interval.hpp"
#include "profiler/planted.hpp"
#include "tenscope/error.hpp"

namespace tenscope::testing {
namespace {

using Reports = std::vector<Report>;
using Verdict = Change::Verdict;
using Gate = Comparison::Gate;

constexpr CompareOptions kGated{.fail_above_percent = 5};

/// A report for each median.
Reports runs(const std::vector<double>& medians_ms) {
  Reports reports;
  for (const double median : medians_ms) reports.push_back({.results = {timed_result({median})}});
  return reports;
}

Reports runs_around(double ms) { return runs({ms * 0.998, ms, ms * 1.002}); }

OpStats step(const std::string& layer, const std::string& kind, double time_ms,
             const std::vector<std::pair<std::string, std::string>>& absorbed = {}) {
  OpStats op{.name = layer + "/" + kind, .kind = kind, .layer = layer, .calls = 1};
  op.time_ms.mean = time_ms;
  for (const auto& [its_layer, its_kind] : absorbed) {
    op.absorbed_layers.push_back(its_layer);
    op.absorbed.push_back(its_kind);
  }
  return op;
}

Reports runs_of(const std::vector<OpStats>& ops) {
  double total_ms = 0;
  for (const OpStats& op : ops) total_ms += op.time_ms.mean;
  Reports reports = runs_around(total_ms);
  for (Report& report : reports) report.results[0].ops = ops;
  return reports;
}

/// Processes that drift 2% from each other, and of which one in thirty is disturbed by 30%.
class DriftingMachine {
 public:
  Reports five_runs(double slow_op_ms) {
    Reports reports(5);
    for (Report& report : reports) {
      const double drift = noise(0.02) * (random_() % 30 == 0 ? 1.3 : 1);
      std::vector<double> samples(20);
      for (double& sample : samples) sample = (8 + slow_op_ms) * drift * noise(0.005);
      Result& result = report.results.emplace_back(timed_result(samples));
      result.ops = {step("a", "conv", 6 * drift * noise(0.03)),
                    step("b", "conv", slow_op_ms * drift * noise(0.03)),
                    step("c", "linear", 2 * drift * noise(0.03))};
    }
    return reports;
  }

 private:
  /// Twelve uniform values make a nearly normal one, the same with every standard library.
  double noise(double deviation) {
    double sum = -6;
    for (int i = 0; i < 12; ++i) sum += static_cast<double>(random_()) / 0x1p32;
    return std::exp(deviation * sum);
  }

  std::mt19937 random_{5};
};

}  // namespace

TEST_CASE("intervals agree with SciPy's t distribution, and its Yuen and Welch tests") {
  for (const auto& [degrees, t] : {std::pair{1.2, 8.6488},
                                   {1.8, 4.7949},
                                   {2.5, 3.5747},
                                   {5.0, 2.5706},
                                   {20.0, 2.086},
                                   {100.0, 1.984}}) {
    CHECK(detail::t_quantile(degrees) == doctest::Approx(t).epsilon(0.01).scale(0));
  }
  const auto check = [](const Change& change, double percent, double low, double high) {
    CHECK(std::abs(*change.percent - percent) < 1e-6);
    CHECK(std::abs(*change.low_percent - low) < 0.02);
    CHECK(std::abs(*change.high_percent - high) < 0.02);
  };
  check(compare(runs({10, 10.2, 9.9, 10.1, 14}), runs({11.4, 11.6, 11.5, 11.9, 11.2})).changes[0],
        13.86223696, 10.48926098, 17.33818192);
  check(compare(runs({10, 10.2, 9.9}), runs({11.4, 11.6, 11.5, 11.9})).changes[0], 15.60859462,
        11.85511317, 19.4880303);
}

TEST_CASE("under drift, the gate seldom cries wolf, and catches 15% and names the op") {
  DriftingMachine machine;
  int false_alarms = 0;
  int covered = 0;
  int caught = 0;
  for (int trial = 0; trial < 400; ++trial) {
    const Reports before = machine.five_runs(2);
    const Comparison same = compare(before, machine.five_runs(2), kGated);
    false_alarms += same.gate == Gate::failed ? 1 : 0;
    covered += same.changes[0].low_percent < 0 && same.changes[0].high_percent > 0 ? 1 : 0;
    const Comparison slower = compare(before, machine.five_runs(3.5), kGated);
    caught += slower.gate == Gate::failed && slower.changes[0].ops.at(0).name == "b/conv" ? 1 : 0;
  }
  MESSAGE("of 400: ", false_alarms, " false alarms, ", covered, " covered, ", caught, " caught");
  CHECK(false_alarms <= 4);
  CHECK(covered >= 372);
  CHECK(caught >= 380);
}

TEST_CASE("a gate fails only on a slowdown that is past the threshold and beyond the noise") {
  const auto check = [](const Reports& after, Verdict verdict, Gate gate) {
    const Comparison comparison = compare(runs_around(100), after, kGated);
    CHECK(comparison.changes.at(0).verdict == verdict);
    CHECK(comparison.gate == gate);
    CHECK(comparison.reasons.empty() == (gate == Gate::passed));
    CHECK(compare(runs_around(100), after).gate == Gate::none);
  };
  check(runs_around(100.7), Verdict::unchanged, Gate::passed);
  check(runs_around(103), Verdict::slower, Gate::passed);
  check(runs_around(106), Verdict::slower, Gate::failed);
  check(runs_around(80), Verdict::faster, Gate::passed);
  check(runs({90, 110, 130}), Verdict::inconclusive, Gate::too_noisy);
  check(runs({93, 96, 99}), Verdict::inconclusive, Gate::passed);
  check(runs({97, 100, 103}), Verdict::inconclusive, Gate::passed);
  check(runs({94, 100, 106}), Verdict::inconclusive, Gate::too_noisy);
  check(runs({120}), Verdict::slower, Gate::failed);
  CHECK(compare(runs({100}), runs({200}), kGated).gate == Gate::too_noisy);
  CHECK_THROWS_AS(compare(runs({1}), runs({1}), {-1}), InvalidInput);
  CHECK_THROWS_AS(compare(runs({1}), runs({1}), {{}, NAN}), InvalidInput);
}

TEST_CASE("one run a side is judged by its fifths, with a warning, and copies do not count") {
  std::vector<double> rising(1000);
  for (int i = 0; i < 1000; ++i) rising[i] = 90 + 0.04 * i;
  const Reports steady(3, {.results = {timed_result({100, 100.1, 99.9, 100, 100.2})}});
  const Comparison comparison = compare(steady, Reports{{.results = {timed_result(rising)}}});
  CHECK(comparison.changes[0].verdict == Verdict::inconclusive);
  CHECK(comparison.changes[0].old_runs == 1);
  CHECK(contains(comparison.warnings.at(0), "misses the drift"));
  CHECK(contains(comparison.warnings.at(1), "2 results"));
}

TEST_CASE("other work on the machine makes a result inconclusive, and blames no op") {
  const auto side = [](double ms, std::optional<double> contention, double cpu_percent = 199) {
    Reports reports = runs_of({step("a", "conv", ms)});
    for (Report& report : reports) {
      report.results[0].contention_percent = contention;
      report.results[0].utilization.cpu_percent = cpu_percent;
    }
    return reports;
  };
  const Comparison busy = compare(side(10, 0), side(38, 48), kGated);
  CHECK(busy.gate == Gate::too_noisy);
  CHECK(busy.changes[0].verdict == Verdict::inconclusive);
  CHECK(busy.changes[0].ops.empty());
  const Comparison ungated = compare(side(10, 0), side(38, 48));
  for (const std::string& text :
       {to_text(busy), to_markdown(busy), to_text(ungated), to_markdown(ungated)}) {
    CHECK(contains(
        text, "net is inconclusive: other work took 0% of the cores in the old runs, and 48%"));
  }
  const auto gate = [](const Reports& before, const Reports& after) {
    return compare(before, after, kGated).gate;
  };
  CHECK(gate(side(38, 48), side(10, 0)) == Gate::too_noisy);
  CHECK(gate(side(20, 40), side(30, 40)) == Gate::too_noisy);
  CHECK(gate(side(10, 1), side(10.7, 7)) == Gate::too_noisy);
  CHECK(gate(side(10, 0), side(11.5, 2)) == Gate::failed);
  // The first release saved only how much of a core the process got.
  CHECK(gate(side(10, {}), side(38, {}, 101)) == Gate::too_noisy);
  CHECK(gate(side(10, {}), side(38, {}, 195)) == Gate::failed);
  CHECK(gate(side(10, {}), side(20, 0, 101)) == Gate::failed);

  Reports one_disturbed = runs({11.5, 11.51, 11.52, 11.53, 30});
  for (Report& report : one_disturbed) report.results[0].contention_percent = 0;
  one_disturbed.back().results[0].contention_percent = 60;
  CHECK(gate(side(10, 0), one_disturbed) == Gate::failed);
}

TEST_CASE("runs whose physical core was shared are left out, or make a result inconclusive") {
  // On a shared core, the model takes 1.4 times as long.
  const auto side = [](double ms, std::string_view cores, const char* cpu = "") {
    Reports reports;
    for (const char core : cores) {
      ms *= 1.001;
      reports.push_back(
          {.machine = {.cpu = cpu}, .results = {timed_result({core == 's' ? 1.4 * ms : ms})}});
      reports.back().results[0].issue_rate = core == 's' ? 7 : 10.7;
    }
    return reports;
  };
  const Comparison caught = compare(side(10, "sss.."), side(11.5, ".s..."), kGated);
  CHECK(caught.gate == Gate::failed);
  CHECK(*caught.changes[0].percent == doctest::Approx(15).epsilon(0.02));
  CHECK(contains(to_text(caught), "Left out 4 results whose physical core was shared"));
  CHECK(compare(side(10, "...s."), side(10, "ss.ss"), kGated).gate == Gate::passed);
  const Comparison unlucky = compare(side(10, "...s."), side(10, "sssss"), kGated);
  CHECK(unlucky.gate == Gate::too_noisy);
  CHECK(contains(unlucky.reasons.at(0), "shared the physical core in the new runs"));
  CHECK(compare(side(10, "sssss"), side(11.5, "sssss"), kGated).gate == Gate::failed);
  CHECK(compare(side(10, "....."), side(10, "sssss", "another"), kGated).gate == Gate::failed);
}

TEST_CASE("a comparison passes on its reports' warnings, each sort once") {
  Reports warned = runs_around(10);
  warned[0].results[0].warnings = {"The quota throttled 4.5%.", "Too few samples to bound p99."};
  warned[2].results[0].warnings = {"The quota throttled 12%."};
  CHECK(compare(runs_around(11), warned).warnings ==
        std::vector<std::string>{"New, in 2 of 3 results: The quota throttled 4.5%."});
}

TEST_CASE("reports pass against themselves, however noisy") {
  Reports noisy = {{.results = {timed_result({5, 9, 30, 4, 70})}}};
  noisy[0].results[0].contention_percent = 50;
  for (const Reports& reports : {noisy, runs({7}), runs({50, 100, 300})}) {
    const Comparison comparison = compare(reports, reports, {.fail_above_percent = 0});
    CHECK(comparison.gate == Gate::passed);
    CHECK(comparison.changes[0].verdict == Verdict::unchanged);
  }
}

TEST_CASE("an op that a saved report left out is not taken for a new one") {
  Reports before = runs_of({step("a", "conv", 5), step("b", "conv", 5)});
  for (Report& report : before) {
    report.results[0].ops.pop_back();
    report.results[0].omitted.ops = 1;
  }
  const Change change =
      compare(before, runs_of({step("a", "conv", 8), step("b", "conv", 5)})).changes[0];
  REQUIRE(change.ops.size() == 1);
  CHECK(change.ops[0].name == "a/conv");
}

TEST_CASE("a change of fusion does not hide the op that slowed down") {
  const Reports apart =
      runs_of({step("b.conv1", "conv", 4), step("b.bn1", "norm", 1), step("b", "relu", 1),
               step("b.conv2", "conv", 4), step("b", "relu", 1), step("head", "softmax", 1)});
  const Reports fused = runs_of({step("b.conv1", "conv", 6, {{"b.bn1", "norm"}, {"b", "relu"}}),
                                 step("b.conv2", "conv", 8, {{"b", "relu"}}),
                                 step("head", "exp", 1), step("head", "divide", 0.5)});
  const Comparison comparison = compare(apart, fused);
  const std::vector<OpChange>& ops = comparison.changes[0].ops;
  REQUIRE(ops.size() == 2);
  CHECK(ops[0].name == "b.conv2/conv");
  CHECK(ops[0].old_ms == 5);
  CHECK(ops[0].new_ms == 8);
  CHECK(ops[1].new_ms - ops[1].old_ms == 0.5);
  CHECK(compare(fused, apart).changes[0].ops.at(0).name == "b.conv2/conv");
  CHECK(contains(to_markdown(comparison), "| b.conv2/conv | 5.00 | 8.00 | +60.0% | 86% |"));
}

TEST_CASE("a result that went missing or failed fails a gate, and a new one does not") {
  Reports both = runs_around(10);
  both[0].results.push_back(timed_result({40}, 4));
  const Comparison lost = compare(both, runs_around(10), kGated);
  CHECK(lost.gate == Gate::failed);
  CHECK(lost.only_old == std::vector<std::string>{"net, batch 4"});
  const Comparison gained = compare(runs_around(10), both, kGated);
  CHECK(gained.gate == Gate::passed);
  CHECK(contains(to_text(gained), "Only in the new reports\n  - net, batch 4"));

  Reports flaky = runs_around(10);
  flaky.push_back({.failures = {{"net", "cpu", 1, "out of memory"}}});
  CHECK(compare(runs_around(10), flaky, kGated).gate == Gate::failed);
  CHECK(compare(runs_around(10), std::span(flaky).last(1), kGated).failed_in_new ==
        std::vector<std::string>{"net: out of memory"});
}

TEST_CASE("results that differ in any setting have nothing in common") {
  const std::vector<void (*)(Result&)> edits = {
      [](Result& r) { r.model = "x"; },     [](Result& r) { r.device = "x"; },
      [](Result& r) { r.threads = 9; },     [](Result& r) { r.concurrency = 9; },
      [](Result& r) { r.precision = "x"; }, [](Result& r) { r.kernels = "x"; },
      [](Result& r) { r.mode = "x"; },      [](Result& r) { r.inputs[0].shape[3] = 9; }};
  for (const auto edit : edits) {
    Reports other = runs({1});
    edit(other[0].results[0]);
    CHECK(contains(message_of<InvalidInput>([&] { compare(runs({1}), other); }), "in common"));
  }
  CHECK_THROWS_AS(compare({}, runs({1})), InvalidInput);
  CHECK_THROWS_AS(compare(Reports(1), Reports(1)), InvalidInput);
}

TEST_CASE("memory, FLOPs, machines and builds are compared too") {
  const auto side = [](int64_t size, const char* name) {
    Reports reports = runs_around(10);
    for (Report& report : reports) {
      report.machine.cpu = report.build.type = name;
      report.results[0].memory_bytes = MemoryBytes{.peak = size};
      report.results[0].flops = 2 * size;
    }
    return reports;
  };
  const Comparison grown = compare(side(1000, "a"), side(1100, "b"), {{}, 9.9});
  CHECK(grown.gate == Gate::failed);
  CHECK(contains(to_markdown(grown), "| 3/3 | +10.0% | +10.0% |"));
  CHECK(grown.warnings == std::vector<std::string>{"The machines differ. Old: a. New: b.",
                                                   "The builds differ. Old: a. New: b."});
  const Comparison within = compare(side(1000, "a"), side(1100, "a"), {{}, 10});
  CHECK(within.gate == Gate::passed);
  CHECK(within.warnings.empty());
  CHECK(compare(side(1000, "a"), runs_around(10), {{}, 10}).gate == Gate::too_noisy);
}

TEST_CASE("a folder gives the reports under it, and not their traces") {
  const TempDir folder;
  CHECK(contains(message_of<InvalidInput>([&] { load_reports(folder.path()); }), "no .json"));
  for (const char* name : {"1.json", "2/report.json"}) folder.write(name, to_json(runs({1})[0]));
  for (const char* name : {"2/trace.json", "1.trace.json", "._1.json", "a.md"}) {
    folder.write(name, "{}");
  }
  CHECK(load_reports(folder.path()).size() == 2);
  CHECK(load_reports(folder.path() / "1.json").size() == 1);
  folder.write("package.json", "{}");
  CHECK(contains(message_of<InvalidInput>([&] { load_reports(folder.path()); }),
                 "package.json: not a tenscope report"));
}

}  // namespace tenscope::testing
