#include <nlohmann/json.hpp>

#include "support/program.hpp"

namespace tenscope::testing {
namespace {

TEST_CASE("scales that were saved give the outputs of the run that calibrated") {
  const TempDir dir;
  dir.write("photos/tench/a.jpg", read_bytes(fixture("images/decode/baseline.jpg")));
  const std::string model = "--model resnet18 --precision int8" + kQuick;
  const Outcome first =
      run_program(model + "--calibrate photos --save-scales s.json --save-output a", dir);
  INFO(first.err);
  REQUIRE(first.status == 0);
  const Outcome second =
      run_program(model + "--scales s.json --save-output b --data photos --json -", dir);
  REQUIRE(second.status == 0);
  CHECK(read_bytes(dir.path() / "a") == read_bytes(dir.path() / "b"));
  CHECK(nlohmann::json::parse(second.out)["results"][0]["accuracy"]["samples"] == 1);
  CHECK_FALSE(contains(second.out, "from random input"));
  check_refused(run_program(model + "--scales s.json --json s.json", dir), 2,
                "would be overwritten");
}

TEST_CASE("flags for int8 that cannot take effect are refused") {
  check_refused(run_program("--calibrate photos"), 2, "--calibrate needs --precision int8");
  check_refused(run_program("--precision int8 --save-scales s.json"), 2, "exactly one --model");
  check_refused(run_program("--precision int8 --max-accuracy-loss 1"), 2, "needs --data");
  check_refused(run_program("--model resnet18 --data nowhere"), 2, "nowhere");
}

}  // namespace
}  // namespace tenscope::testing
