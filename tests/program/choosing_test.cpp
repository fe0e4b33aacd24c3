// Choosing among models from the command line.
#include "support/program.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {
namespace {

/// With two models that are named like built-in ones.
struct Downloads : TempDir {
  Downloads() {
    for (const char* name : {"resnet-18", "resnet50"})
      std::filesystem::copy(fixture("models/resnet_basic"), path() / name);
  }
};

const std::string kBrief = " --warmup 0 --iterations 3 --threads 1 --batch-sizes 1 ";

TEST_CASE("the verdict's command measures the winner alone") {
  const Downloads folder;
  const Outcome all = run_program(
      "--model resnet-18,./resnet50 --input-size 16,24 --rate 100/s "
      "--mean 0.5 --squash --memory-budget 1GiB --fail-over-budget "
      "--json all.json" +
          kBrief,
      folder);
  INFO(all.out, all.err);
  REQUIRE(all.status == 0);
  const Report report = Report::load(folder.path() / "all.json");
  REQUIRE(report.results.size() == 4);
  const Result& best = report.results.at(report.recommendation.value().best.value());
  CHECK(best.parameters == 21467);

  const size_t start = all.out.find("profile_models");
  const std::string command = all.out.substr(start + 14, all.out.find("\n  C++") - start - 14);
  CHECK(contains(command, "--mean 0.5"));
  const Report again =
      report_from_json(run_program(command + " --max-time 0 --json -", folder).out);
  REQUIRE(again.results.size() == 1);
  CHECK(again.results[0].reproduction->arguments == best.reproduction->arguments);
  CHECK(again.results[0].inputs.at(0).shape == best.inputs.at(0).shape);
  CHECK(again.results[0].load.value().rate == 100);

  CHECK(run_program("report all.json --fail-over-budget", folder).status == 0);
  const Outcome over = run_program("report all.json --memory-budget 1 --fail-over-budget", folder);
  CHECK(over.status == 1);
  CHECK(contains(over.out, "Nothing fits"));
}

TEST_CASE("a built-in model's usual name means that model, with a warning if a folder has it too") {
  const Downloads folder;
  CHECK(
      contains(run_program("--model resnet50 --batch-sizes 1" + kQuick, folder).out, "./resnet50"));
  check_refused(run_program("--model ./resnet50 --json resnet50/model.safetensors", folder), 2,
                "is an input");
  check_refused(run_program("--model .", folder), 2, "holds no .safetensors file");
}

TEST_CASE("bad rates, and a gate with nothing to hold to") {
  check_refused(run_program("--rate 0"), 2, "the rate is 0");
  check_refused(run_program("--rate fast"), 2, "requests a second");
  check_refused(run_program("--fail-over-budget"), 2, "needs a budget");
  check_refused(run_program("--shape a=1x2,1x3 --shape b=1x2,1x3,1x4"), 2, "3 shapes");
}

TEST_CASE("compare draws a page, under one name") {
  const Downloads folder;
  run_program("--model resnet-18 --input-size 16 --json old.json" + kBrief, folder);
  run_program("--model ./resnet50 --input-size 16 --json new.json" + kBrief, folder);
  const Outcome outcome =
      run_program("compare old.json new.json --as net --fail-flops-above 0 --html c.html", folder);
  CHECK(outcome.status == 0);
  CHECK(contains(read_bytes(folder.path() / "c.html"), R"("name":"net")"));
}

}  // namespace
}  // namespace tenscope::testing
