#include "tenscope/custom_op.hpp"

#include <doctest/doctest.h>

#include "stand_in.hpp"
#include "support/checks.hpp"
#include "tenscope/model.hpp"

namespace tenscope::testing {

TEST_CASE_FIXTURE(FreshStandIn, "a custom op is refused on a GPU, and never runs on the CPU") {
  int calls = 0;
  const CustomOp op({.name = "mine",
                     .shape = [](std::span<const Shape> inputs) { return inputs[0]; },
                     .cpu = [&](std::span<const OpInput>, const OpOutput&) { ++calls; }});
  const Tensor x = Tensor::random({4});
  const std::string refusal = "CUDA has no kernel for the op \"mine\"";
  CHECK(message_of<Unavailable>([&] { op(x.to("cuda")); }) == refusal);
  for (const bool eager : {false, true}) {
    const Model model("m", [&](const Tensor& input) { return op(input); },
                      {.device = "cuda", .precision = "fp16", .eager = eager});
    CHECK(message_of<Unavailable>([&] { model.run(x); }) == refusal);
  }
  CHECK(calls == 0);
}

}  // namespace tenscope::testing
