// Which algorithm an op gets, and what the back end says of a step.
#include <doctest/doctest.h>

#include "algorithm_table.hpp"
#include "cpu/simd/tuning.hpp"
#include "tenscope/context.hpp"
#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/devices.hpp"
#include "tenscope/detail/ops/elementwise.hpp"
#include "tenscope/ops.hpp"
#include "tenscope/profiler.hpp"

namespace tenscope::testing {
namespace {

struct ToyTarget {
  double balance;
  static constexpr std::string_view kDevice = "the toy";
  static constexpr std::string_view kFloatTypes = "f32";
  static bool computes_in(DType dtype) { return dtype == DType::f32; }
  double flops_per_byte() const { return balance; }
};

// The last op that `work` runs.
OpStats last_step(const std::string& kernels, const std::function<void()>& work) {
  const Context context({.kernels = kernels, .threads = 1});
  const Profiler profiler;
  const Profiler::Binding binding(profiler);
  work();
  const std::vector<OpStats> ops = profiler.report().results.at(0).ops;
  const auto computes = [](const OpStats& op) { return op.executed_flops > 0; };
  return *std::ranges::find_if(ops.rbegin(), ops.rend(), computes);
}

OpStats convolution_step(const std::string& kernels, int64_t batch, int64_t size,
                         int64_t channels = 16) {
  return last_step(kernels, [&] {
    conv2d(Tensor::zeros({batch, channels, size, size}),
           detail::filled_constant({channels, channels, 3, 3}, 1), {}, {.padding = 1});
  });
}

}  // namespace

TEST_CASE("the selector takes the cheapest algorithm that applies, by the target's balance") {
  using namespace detail;
  const auto build = [](const ActivationOp&, Operands&, const ToyTarget&) { return Kernel{}; };
  AlgorithmTable<ToyTarget> table;
  table.add<ActivationOp>({.name = "free, but for no op",
                           .build = build,
                           .applies = [](auto&, auto&, auto&) { return false; }});
  table.add<ActivationOp>(
      {.name = "computes more", .build = build, .estimate = [](auto&, auto&, auto&) {
         return Work{100, 1};
       }});
  table.add<ActivationOp>(
      {.name = "reads more", .build = build, .estimate = [](auto&, auto&, auto&) {
         return Work{10, 10};
       }});
  const ActivationOp op(Activation::relu);
  Operands operands{{Tensor::zeros({1})}, {DType::f32, {1}}};
  CHECK(table.make_kernel(op, operands, {9}).name == "reads more");
  CHECK(table.make_kernel(op, operands, {11}).name == "computes more");

  CHECK_THROWS_WITH_AS(table.select(WhereOp(), operands, {1}),
                       R"(the toy has no kernel for the op "where")", Unavailable);
  operands.inputs[0] = operands.inputs[0].to(DType::u8);
  CHECK_THROWS_WITH_AS(table.select(op, operands, {1}),
                       "relu: the toy computes in f32, but an operand holds u8", Unavailable);
}

// AVX-512 has a balance of its own, and is the last target only in a build for it alone.
TEST_CASE("a convolution's algorithm follows the image, and the batch if its weights are many" *
          doctest::skip(detail::simd_targets().back() == "avx512")) {
  const auto kernel = [](int64_t batch, int64_t size, int64_t channels) {
    return convolution_step("tuned:" + detail::simd_targets().back(), batch, size, channels).kernel;
  };
  for (const int64_t batch : {1, 32}) {
    CHECK(kernel(batch, 3, 16) == "indirect_gemm");
    CHECK(kernel(batch, 7, 16) == "winograd_f2");
    CHECK(kernel(batch, 28, 16) == "winograd_f4");
  }
  CHECK(kernel(1, 7, 176) == "winograd_f2");
  CHECK(kernel(3, 7, 176) == "winograd_f4");
}

TEST_CASE("blocks follow the L2 of a core, by powers of two") {
  using namespace detail::cpu;
  const auto kc_for = [](std::vector<detail::CacheLevel> caches) {
    return kAvx2Tuning.for_l2(l2_bytes_per_core(caches).value()).kc;
  };
  CHECK(kc_for({{1, 32 << 10}, {2, 512 << 10, 2}, {3, 32 << 20, 16}}) == kAvx2Tuning.kc);
  CHECK(kc_for({{2, 256 << 10}}) == kAvx2Tuning.kc / 2);
  CHECK(kc_for({{2, 1280 << 10}}) == kAvx2Tuning.kc * 2);
  CHECK(kc_for({{2, 2 << 20, 4}}) == kAvx2Tuning.kc);
  CHECK(kc_for({{2, 1}}) == kAvx2Tuning.kc / 4);
  CHECK_FALSE(l2_bytes_per_core(std::vector<detail::CacheLevel>{{1, 32 << 10}}));
}

TEST_CASE("a step carries its precision, whether it fuses, and the tuned set's FLOPs") {
  // F(4x4, 3x3) has 49 tiles here, and 36 products for each.
  const OpStats product = convolution_step("blas", 1, 28);
  CHECK(product.tuned_flops == 2 * 49 * 36 * 16 * 16);
  CHECK(product.precision == "fp32");
  CHECK_FALSE(product.fusable);
  CHECK_FALSE(convolution_step("tuned", 1, 28).tuned_flops);

  const Tensor ids = Tensor::zeros({4}).to(DType::i64);
  CHECK(last_step("tuned", [&] { lt(ids, ids); }).precision == "int64");
  CHECK(last_step("tuned", [&] { hard_swish(Tensor::zeros({4})); }).fusable);
}

}  // namespace tenscope::testing
