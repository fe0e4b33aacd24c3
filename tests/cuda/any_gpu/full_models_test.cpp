#include <doctest/doctest.h>
#include <fmt/format.h>

#include <cstdlib>

#include "precisions.hpp"
#include "support/checks.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {
namespace {

// Prints rows of the table that scripts/check_gpu writes.
void check_against_cpu(const char* name, int64_t batch) {
  // The script's other steps then find these models' kernels chosen.
  if (const char* cache = std::getenv("TENSCOPE_TEST_CACHE")) ::setenv("XDG_CACHE_HOME", cache, 1);
  const Tensor x = Tensor::random({batch, 3, 224, 224});
  const std::vector<float> expected = load_model(name).run(x).to_vector();
  for (const TestedPrecision& precision : precisions()) {
    const auto error_of = [&](bool eager) {
      const Model model =
          load_model(name, {.device = "cuda", .precision = precision.name, .eager = eager});
      if (!eager) model.run(x);  // so that the next run replays the graph
      const double error = relative_error(model.run(x).to_vector(), expected);
      CHECK_MESSAGE(error < precision.error, name, " in ", precision.name);
      return error;
    };
    fmt::print("| {} | {} | {} | {:.1e} | {:.1e} | {:.0e} |\n", name, batch, precision.name,
               error_of(false), error_of(true), precision.error);
    std::fflush(stdout);
  }
}

}  // namespace

// These take a while, and run with --no-skip.
TEST_CASE("full size: resnet18 at batch 1" * doctest::skip()) { check_against_cpu("resnet18", 1); }
TEST_CASE("full size: resnet50 at batch 1" * doctest::skip()) { check_against_cpu("resnet50", 1); }
TEST_CASE("full size: vit_b_16 at batch 1" * doctest::skip()) { check_against_cpu("vit_b_16", 1); }
TEST_CASE("full size: vit_l_16 at batch 1" * doctest::skip()) { check_against_cpu("vit_l_16", 1); }
TEST_CASE("full size: resnet18 at batch 64" * doctest::skip()) {
  check_against_cpu("resnet18", 64);
}
TEST_CASE("full size: resnet50 at batch 64" * doctest::skip()) {
  check_against_cpu("resnet50", 64);
}
TEST_CASE("full size: vit_b_16 at batch 64" * doctest::skip()) {
  check_against_cpu("vit_b_16", 64);
}
TEST_CASE("full size: vit_l_16 at batch 64" * doctest::skip()) {
  check_against_cpu("vit_l_16", 64);
}

}  // namespace tenscope::testing
