#include "support/program.hpp"

namespace tenscope::testing {
namespace {

TEST_CASE("--tune remembers in the cache folder, and compare tells that from the rule") {
  const TempDir dir;
  const std::string run =
      R"(XDG_CACHE_HOME=$PWD "$PROGRAM" --batch-sizes 1 --model resnet18)" + kQuick;
  const Outcome tuned = run_shell(run + "--tune --json tuned.json", dir);
  INFO(tuned.err);
  REQUIRE(tuned.status == 0);
  CHECK(contains(read_bytes(dir.path() / "tenscope/cpu-tuning.json"), "conv2d"));
  REQUIRE(run_shell(run + "--json rule.json", dir).status == 0);
  CHECK(contains(run_program("compare rule.json tuned.json", dir).out, "cpu-tuning.json"));

  dir.write("broken.json", "{");
  check_refused(run_shell(run + "--tuning-file broken.json", dir), 2, "broken.json");
  check_refused(run_shell(run + "--tuning-file t.json --json t.json", dir), 2, "overwritten");
  check_refused(run_shell(run + "--tune --eager", dir), 2, "eager");
}

}  // namespace
}  // namespace tenscope::testing
