#include <fcntl.h>

#include <array>

#include "support/program.hpp"
#include "tenscope/compare.hpp"

namespace tenscope::testing {
namespace {

namespace fs = std::filesystem;

const Report& saved_report() {
  static const Report report = Report::load(fixture("reports/version_1.json"));
  return report;
}

/// A folder with the saved run for each factor, as if it had taken that many times as long.
void write_runs(const TempDir& folder, const std::string& name,
                const std::vector<double>& factors) {
  for (const double factor : factors) {
    Report report = saved_report();
    for (Result& result : report.results) {
      result.latency_ms->p50 *= factor;
      *result.samples_per_second /= factor;
      for (double& sample : result.samples_ms) sample *= factor;
      result.ops[1].time_ms.mean += result.latency_ms->p50 * (1 - 1 / factor);
    }
    folder.write(name + "/" + std::to_string(factor) + "/report.json", to_json(report));
  }
}

/// What a command shows on a terminal. It must fit the terminal's buffer.
std::string on_terminal(const std::string& command, const TempDir& folder) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  REQUIRE(terminal >= 0);
  REQUIRE(unlockpt(terminal) == 0);
  CHECK(run_shell(command + " >" + ptsname(terminal), folder).status == 0);
  std::array<char, 4096> shown{};
  CHECK(read(terminal, shown.data(), shown.size() - 1) > 0);
  close(terminal);
  return shown.data();
}

}  // namespace

TEST_CASE("report draws every format but the trace as the run did") {
  const TempDir folder;
  REQUIRE(run_program("--model resnet18 --batch-sizes 1 --output-dir a" + kQuick, folder).status ==
          0);
  REQUIRE(run_program("report a/report.json --output-dir b", folder).status == 0);
  for (const char* name : {"report.json", "report.html", "report.md", "report.csv", "ops.csv"}) {
    const std::string first = read_bytes(folder.path() / "a" / name);
    CHECK(contains(first, "resnet18"));
    CHECK_MESSAGE((first == read_bytes(folder.path() / "b" / name)), name);
  }
  CHECK(contains(read_bytes(folder.path() / "a/trace.json"), "conv1/conv2d"));
  CHECK_FALSE(fs::exists(folder.path() / "b/trace.json"));
  CHECK(run_program("report a --output-dir a", folder).status == 0);
  CHECK(run_program("report a --csv -", folder).out == read_bytes(folder.path() / "a/report.csv"));
}

TEST_CASE("report ranks several files, and finds the best within a budget") {
  const TempDir folder;
  write_runs(folder, "runs", {2, 1});
  const Outcome outcome = run_program("report runs --memory-budget 1GiB --json -", folder);
  const Report ranking = report_from_json(outcome.out);
  CHECK(ranking.results.front().source == "1.000000");
  CHECK(ranking.results.back().source == "2.000000");
  CHECK(ranking.recommendation->choices.at(0).result == 0);
  CHECK(contains(outcome.err, "of best"));
}

TEST_CASE("compare exits with the gate's outcome") {
  const TempDir folder;
  write_runs(folder, "old", {0.999, 1, 1.001});
  write_runs(folder, "slow", {1.149, 1.15, 1.151});
  write_runs(folder, "noisy", {0.8, 1.1, 1.3});
  folder.write("failed.json", to_json({.failures = {{"resnet18", "cpu", {}, "no memory"}}}));
  const auto status = [&](const std::string& flags) {
    return run_program("compare " + flags, folder).status;
  };
  CHECK(status("old old --fail-above 5 --fail-memory-above 0") == 0);
  CHECK(status("old slow") == 0);
  CHECK(status("old slow --fail-above 20%") == 0);
  CHECK(status("slow old --fail-above 5") == 0);
  CHECK(status("old noisy --fail-above 5") == 4);
  CHECK(status("old failed.json --fail-above 5") == 1);
  const Outcome slow = run_program("compare old slow --fail-above 5 --markdown -", folder);
  CHECK(slow.status == 1);
  CHECK(slow.out.starts_with("### Failed: 1 slower"));
  CHECK(contains(slow.out, "| " + saved_report().results[0].ops[1].name + " |"));
  CHECK(contains(slow.err, "is 15.0% slower"));
}

TEST_CASE("the subcommands refuse what they cannot use, and overwrite no input") {
  const TempDir folder;
  const std::string text = to_json(saved_report());
  folder.write("a.json", text);
  folder.write("cut.json", text.substr(0, 999));
  folder.write("newer.json", R"({"schema_version": 2})");
  folder.write("empty.json", to_json({}));
  for (const auto& [flags, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"report", "needs a saved report"},
           {"report absent.json", "absent.json"},
           {"report cut.json", "cut.json: the JSON is cut short"},
           {"report newer.json", "schema version 2"},
           {"report a.json --trace t.json", "holds no events"},
           {"report a.json --html a.json", "is an input"},
           {"report a.json --model resnet18", "--model"},
           {"compare a.json", "two paths"},
           {"compare a.json empty.json", "no configuration in common"},
           {"compare a.json a.json --fail-above -1", "0 or more"},
           {"compare a.json a.json --fail-above five", "--fail-above"},
           {"compare a.json a.json --markdown a.json", "is an input"}}) {
    check_refused(run_program(flags, folder), 2, cause);
  }
  CHECK((read_bytes(folder.path() / "a.json") == text));
  CHECK(contains(run_program("compare --help").out, "--fail-above"));
}

TEST_CASE("only a terminal gets colour, and not under NO_COLOR") {
  const TempDir folder;
  write_runs(folder, "a", {1});
  for (const std::string flags : {"compare a a", "report a --by none"}) {
    const std::string command = " \"$PROGRAM\" " + flags + " --markdown a.md";
    CHECK(contains(on_terminal("NO_COLOR= TERM=xterm" + command, folder), "\x1b["));
    CHECK_FALSE(contains(read_bytes(folder.path() / "a.md"), "\x1b"));
    CHECK_FALSE(contains(on_terminal("NO_COLOR=1 TERM=xterm" + command, folder), "\x1b"));
    CHECK_FALSE(contains(on_terminal("NO_COLOR= TERM=dumb" + command, folder), "\x1b"));
    CHECK_FALSE(contains(run_shell("NO_COLOR= TERM=xterm" + command, folder).out, "\x1b"));
  }
}

}  // namespace tenscope::testing
