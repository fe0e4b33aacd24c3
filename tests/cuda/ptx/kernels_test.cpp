// What only the PTX can tell about our kernels. ../any_gpu/ops_test.cpp checks their values.
#include <doctest/doctest.h>

#include <numbers>

#include "../host/stand_in.hpp"
#include "support/op_cases.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {

TEST_CASE_FIXTURE(FreshStandIn, "GELU executes at most 100 instructions for four values") {
  for (const auto& [precision, dtype] :
       {std::pair{"fp32", DType::f32}, {"fp16", DType::f16}, {"bf16", DType::bf16}}) {
    const Context context({.device = "cuda", .precision = precision});
    const Tensor x = Tensor::random({64, 64}).to("cuda").to(dtype);
    gelu(x);
    const int64_t for_four = gpu.instructions.total / (x.elements() / 4);
    MESSAGE(std::string(precision), ": ", for_four, " instructions");
    CHECK(for_four <= 100);
  }
}

TEST_CASE_FIXTURE(FreshStandIn, "GELU is within 3e-7 of the exact one, and a rounding") {
  const Tensor x = Tensor::empty({40000});
  for (int i = 0; i < 40000; ++i) x.data()[i] = static_cast<float>(i - 20000) / 1000;
  const std::vector<float> y = gelu(x.to("cuda")).to_vector();
  double worst = 0;
  for (int i = 0; i < 40000; ++i) {
    const double exact = x.data()[i] * std::erfc(-x.data()[i] / std::numbers::sqrt2) / 2;
    worst = std::max(worst, std::abs(y[i] - exact) - std::abs(exact) * 0x1p-24);
  }
  CHECK(worst < 3e-7);
}

TEST_CASE_FIXTURE(FreshStandIn, "Turing's code passes the op cases" * doctest::test_suite("slow")) {
  gpu.architecture = 75;
  choice.set(KernelChoice::unchecked);
  const auto kernels_of = [](const char* precision, const char* prefix) {
    const OpCheck check =
        check_all_ops({.device = "cuda", .precision = precision}, {3e-2, 1e-1}, prefix);
    for (const std::string& failure : check.failures) FAIL_CHECK(failure);
    return check.kernels;
  };
  CHECK(kernels_of("fp16", "").contains("fused_attention"));
  CHECK_FALSE(kernels_of("bf16", "attention in tiles").contains("fused_attention"));
}

}  // namespace tenscope::testing
