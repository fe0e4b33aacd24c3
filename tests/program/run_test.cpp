#include <sstream>

#include "support/program.hpp"
#include "tenscope/detail/safetensors.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {
namespace {

constexpr int64_t kMiB = 1 << 20;

TEST_CASE("--list-models counts what PyTorch counts") {
  std::istringstream lines(run_program("--list-models").out);
  std::string rest;
  std::getline(lines, rest);
  for (const std::string expected :
       {"resnet18 11689512 3628146688", "resnet50 25557032 8178368512",
        "vit_b_16 86567656 35127656448", "vit_l_16 304326632 123109425152"}) {
    std::string name;
    std::string parameters;
    std::string flops;
    std::getline(lines >> name >> parameters >> flops, rest);
    CHECK(name.append(" ").append(parameters).append(" ").append(flops) == expected);
  }
}

TEST_CASE("--json - leaves standard output to the report, and the summary fits 100 columns") {
  const Outcome outcome =
      run_program("--model ResNet-18 --json - --label 'a \"b\"' --by op" + kQuick);
  REQUIRE(outcome.status == 0);
  const Report report = report_from_json(outcome.out);
  REQUIRE(report.results.size() == 2);
  CHECK(report.results[0].batch_size == 1);
  CHECK(report.results[1].batch_size == 4);
  CHECK(report.label == "a \"b\"");
  CHECK(contains(report.command, "--model ResNet-18 --json - --label 'a \"b\"'"));
  CHECK(contains(outcome.err, "images/s"));
  std::istringstream lines(outcome.err);
  for (std::string line; std::getline(lines, line);) CHECK(line.size() <= 100);
}

TEST_CASE("--save-output holds the logits that the library gives for --input") {
  const TempDir folder;
  const Tensor input = Tensor::random({3, 3, 40, 33}, 7);
  folder.write("in.safetensors", serialize_safetensors({{"input", input}}));
  const Outcome outcome = run_program(
      "--model resnet18 --input in.safetensors --save-output out.safetensors --iterations 1 "
      "--warmup 0 --output-dir reports/today",
      folder);
  REQUIRE(outcome.status == 0);
  const Tensor saved = load_tensor(folder.path() / "out.safetensors", "output");
  CHECK(saved.shape() == Shape{3, 1000});
  CHECK(relative_error(saved.to_vector(), load_model("resnet18").run(input).to_vector()) < 1e-6);
  CHECK(Report::load(folder.path() / "reports/today/report.json").results.at(0).batch_size == 3);
  CHECK(contains(read_bytes(folder.path() / "reports/today/profiler_stats.txt"), "resnet.cpp"));
}

TEST_CASE("a batch that cannot fit is refused from its plan, and the other results are kept") {
  const Outcome outcome =
      run_program("--model resnet18 --batch-sizes 1,100000000,9000000000000,2 --json -" + kQuick);
  CHECK(outcome.status == 3);
  CHECK(outcome.peak_rss_bytes < 1024 * kMiB);
  const Report report = report_from_json(outcome.out);
  REQUIRE(report.results.size() == 2);
  REQUIRE(report.failures.size() == 2);
  CHECK(report.failures[0].batch_size == 100000000);
  CHECK(contains(report.failures[0].error, "not enough memory on cpu: the plan for input"));
}

TEST_CASE("a signal ends the sweep with what it has") {
  for (const auto& [signal, status] : {std::pair{"INT", 130}, std::pair{"TERM", 143}}) {
    const Outcome outcome = run_shell(
        std::string("timeout --preserve-status -s ") + signal +
            " 2 \"$PROGRAM\" --model resnet18 --input-size 32 --iterations 100000000 --json -",
        TempDir());
    CHECK(outcome.status == status);
    CHECK(report_from_json(outcome.out).skipped.size() == 2);
  }
}

TEST_CASE("a signal before the first result replaces no report") {
  const TempDir folder;
  const auto report = folder.write("report.json", "the last good report");
  const Outcome outcome = run_shell(
      "timeout --preserve-status -s INT 2 \"$PROGRAM\" --model resnet18 --input-size 32 "
      "--iterations 100000000 --json report.json",
      folder);
  CHECK(outcome.status == 130);
  CHECK(read_bytes(report) == "the last good report");
}

TEST_CASE("a report that cannot be written still leaves the summary") {
  const Outcome outcome = run_program("--model resnet18 --batch-sizes 1 --json /dev/full" + kQuick);
  CHECK(outcome.status == 2);
  CHECK(contains(outcome.out, "images/s"));
  CHECK(contains(outcome.err, "/dev/full"));
}

// A sanitizer's shadow memory would count as the process's own.
#ifndef __SANITIZE_ADDRESS__
TEST_CASE("peak and reserved agree with the resident size that the kernel saw") {
  for (const std::string arguments :
       {"--model resnet50 --batch-sizes 1", "--model resnet50 --batch-sizes 8 --eager",
        "--model vit_b_16 --batch-sizes 1 --kernels blas"}) {
    INFO(arguments);
    const Outcome outcome =
        run_program(arguments + " --threads 2 --warmup 0 --iterations 1 --json -");
    const MemoryBytes memory = report_from_json(outcome.out).results.at(0).memory_bytes.value();
    const int64_t allowed = outcome.peak_rss_bytes / 10 + 30 * kMiB;
    CHECK(std::abs(memory.peak - outcome.peak_rss_bytes) <= allowed);
    CHECK(std::abs(memory.reserved - outcome.peak_rss_bytes) <= allowed);
  }
}
#endif

}  // namespace
}  // namespace tenscope::testing
