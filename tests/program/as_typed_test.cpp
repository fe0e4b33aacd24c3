// Flags as people type them.
#include "support/program.hpp"
#include "tenscope/report.hpp"

namespace tenscope::testing {
namespace {

const std::string kRedraw = "report '" + fixture("reports/version_1.json").string() + "' ";

TEST_CASE("a percentile that is written as a fraction is read as one, with a warning") {
  for (const auto& [text, percentile] :
       {std::pair{"0.99", 99.0}, {"0.57", 57.0}, {".999", 99.9}, {"p0.99", 0.99}, {"95", 95.0}}) {
    const Outcome outcome = run_program(kRedraw + "--json - --budget-percentile " + text);
    CHECK(report_from_json(outcome.out).recommendation.value().budget.percentile == percentile);
    CHECK(contains(outcome.err, "is read as p") == (text[0] == '0' || text[0] == '.'));
  }
}

TEST_CASE("a tilde after an equals sign is the home folder") {
  const TempDir folder;
  const TempDir home;
  const std::string program = "HOME='" + home.path().string() + "' \"$PROGRAM\" ";
  REQUIRE(run_shell(program + kRedraw + "--output-dir=~/x --csv=~/a.csv", folder).status == 0);
  CHECK(std::filesystem::exists(home.path() / "x/report.json"));
  CHECK(std::filesystem::exists(home.path() / "a.csv"));
  CHECK(run_shell(program + "compare '~/x' '~/x/report.json'", folder).status == 0);
  CHECK(std::filesystem::is_empty(folder.path()));
  for (const char* flag : {"--image=~/a.png", "--weights=~/w", "--input=~/i", "--model=~/m.onnx"}) {
    CHECK(contains(run_shell(program + "--model resnet18 " + flag, folder).err,
                   home.path().string()));
  }
}

TEST_CASE("a value that replaces another draws a warning") {
  const auto warns = [](const std::string& flags, std::string_view text) {
    return contains(run_program(flags + " --version").err, text);
  };
  CHECK(warns("--weights a --weights b", R"(--weights is given more than once: "b" replaces "a")"));
  CHECK(warns("--shape x=1x8 --shape x=1x9", R"(--shape "x" is given more than once)"));
  CHECK(warns("--json a --json b", "--json is given more than once"));
  CHECK_FALSE(
      warns("--shape x=8 --shape y=9 --seed 1 --seed 1 --threads 1 --threads 2", "warning"));
}

TEST_CASE("a refusal shows the syntax, or the nearest name") {
  for (const auto& [arguments, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"--batch-sizes 1-8", "a list such as 1,2,4,8, not \"1-8\""},
           {"--threads 1..4", "a list such as 1,2,4,8"},
           {"--batch-size 4", "did you mean --batch-sizes?"},
           {"--batch=4", "did you mean --batch-sizes?"},
           {"--thraeds 2", "did you mean --threads?"},
           {"--models resnet18", "did you mean --model?"},
           {"--output_dir x", "did you mean --output-dir?"},
           {"comapre a b", "did you mean compare?"},
           {"compare a b --fail-abov 5", "did you mean --fail-above?"},
           {"--frobnicate", "\"--frobnicate\"; see --help"}}) {
    check_refused(run_program(arguments), 2, cause);
  }
}

}  // namespace
}  // namespace tenscope::testing
