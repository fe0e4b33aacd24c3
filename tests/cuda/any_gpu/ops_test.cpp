#include <doctest/doctest.h>

#include "kernel_choice.hpp"
#include "precisions.hpp"
#include "support/checks.hpp"
#include "support/edge_checks.hpp"
#include "tenscope/detail/ops/elementwise.hpp"
#include "tenscope/layers.hpp"
#include "tenscope/model.hpp"
#include "tenscope/profiler.hpp"

namespace tenscope::testing {
namespace {

// The same formula on the GPU and on the CPU.
template <class Formula>
double error_against_cpu(const Tensor& x, Formula formula) {
  const auto on = [&](Device device) {
    return formula(x.to(device),
                   [device](const Shape& shape) { return Tensor::random(shape, 7).to(device); })
        .to_vector();
  };
  return relative_error(on(Device::parse("cuda")), on({}));
}

// With the simple kernels, and then with each candidate where it applies, whatever its speed.
void check_op_cases(const std::string& name) {
  const std::vector<TestedPrecision> all = precisions();
  const auto precision = std::ranges::find(all, name, &TestedPrecision::name);
  if (precision == all.end()) {
    MESSAGE("skipped: this GPU has no ", name);
    return;
  }
  const Tolerance tolerance =
      name == "fp32" ? Tolerance{} : Tolerance{precision->error, 4 * precision->error};
  std::set<std::string> kernels;
  const auto check = [&](KernelChoice::Mode mode, std::string_view prefix) {
    const KernelChoice choice(mode);
    OpCheck checked = check_all_ops({.device = "cuda", .precision = name}, tolerance, prefix);
    for (const std::string& failure : checked.failures) FAIL_CHECK(failure);
    kernels.merge(checked.kernels);
  };
  check(KernelChoice::simple, "");
  for (const char* prefix : {"attention", "conv", "grouped", "linear"}) {
    check(KernelChoice::unchecked, prefix);
  }
  for (const std::string kernel : {"cublaslt",
                                   "im2col_cublaslt",
                                   "gather_cublaslt",
                                   "attention_cublaslt",
                                   "map",
                                   "copy",
                                   "batch_norm",
                                   "layer_norm",
                                   "softmax",
                                   "reduce",
                                   "pool",
                                   "depthwise",
                                   "grouped",
                                   "transposed",
                                   "integer_map",
                                   "compare",
                                   "where",
                                   "gather",
                                   "cumsum",
                                   "rank_by_counting"}) {
    CHECK_MESSAGE(kernels.contains(kernel), "no case reaches ", kernel);
  }
  if (name == "fp16") CHECK(kernels.contains("fused_attention"));
}

}  // namespace

TEST_CASE("every op matches the reference: fp32") { check_op_cases("fp32"); }
TEST_CASE("every op matches the reference: tf32" * doctest::test_suite("slow")) {
  check_op_cases("tf32");
}
TEST_CASE("every op matches the reference: fp16") { check_op_cases("fp16"); }
TEST_CASE("every op matches the reference: bf16" * doctest::test_suite("slow")) {
  check_op_cases("bf16");
}

TEST_CASE("each step says what it computes in") {
  const Linear layer(Weights::random(), 8, 8);
  const auto forward = [&](const Tensor& x) { return softmax(layer(x)); };
  for (const TestedPrecision& precision : precisions()) {
    const Model model("two", forward, {.device = "cuda", .precision = precision.name});
    const Tensor x = Tensor::random({8, 8});
    model.run(x);
    const Profiler profiler;
    const Profiler::Binding binding(profiler);
    model.run(x);
    std::map<std::string, std::string> by_kind;
    const Report report = profiler.report();
    for (const Result& result : report.results) {
      for (const OpStats& op : result.ops) by_kind[op.kind] = op.precision.value();
    }
    CHECK(by_kind.at("linear") == precision.name);
    CHECK(by_kind.at("softmax") == "fp32");
  }
}

TEST_CASE("large: work that is cut into pieces" * doctest::test_suite("slow")) {
  const KernelChoice choice(KernelChoice::simple);
  const Context context({.device = "cuda"});
  SUBCASE("a patch matrix of more than one tile") {
    CHECK(error_against_cpu(Tensor::random({3, 8, 150, 151}), [](const Tensor& x, auto random) {
            return conv2d(x, random({2, 8, 6, 6}), random({2}), {.padding = 2});
          }) < 1e-5);
  }
  SUBCASE("more rows than a grid holds") {
    CHECK(error_against_cpu(Tensor::random({(1 << 20) + 5, 2}), [](const Tensor& x, auto random) {
            return linear(x, random({3, 2}), random({3}));
          }) < 1e-5);
  }
  SUBCASE("more batches than a grid holds") {
    CHECK(error_against_cpu(Tensor::random({66000, 2, 3}), [](const Tensor& x, auto random) {
            return matmul(x, random({66000, 3, 2}));
          }) < 1e-5);
  }
  SUBCASE("a long sum") {
    const Tensor x = Tensor::random({3, 100003}) + 1.0F;
    CHECK(error_against_cpu(x, [](const Tensor& a, auto) { return mean(a, {1}); }) < 1e-5);
    CHECK(error_against_cpu(x, [](const Tensor& a, auto) { return amax(a, {1}); }) == 0);
  }
}

TEST_CASE("a bias may start anywhere in its storage") {
  for (const int64_t first : {1, 2, 4}) {
    CHECK(error_against_cpu(Tensor::random({16, 32}), [first](const Tensor& x, auto random) {
            return linear(x, random({24, 32}), random({32}).slice(0, first, first + 24));
          }) < 1e-5);
  }
}

TEST_CASE("conversions give what the CPU gives") {
  const Tensor x = Tensor::from({12}, {0, -0.5F, 1.00048828125F, -7.9F, 65519, 65520, 3e9F, -3e9F,
                                       1e30F, 3e-7F, INFINITY, -INFINITY});
  const auto types = {DType::f32, DType::f16,     DType::bf16, DType::i32,
                      DType::i64, DType::boolean, DType::i8,   DType::u8};
  for (const DType first : types) {
    for (const DType second : types) {
      CAPTURE(to_string(first) + " to " + to_string(second));
      CHECK(x.to("cuda").to(first).to(second).to_vector() == x.to(first).to(second).to_vector());
    }
  }
  CHECK(Tensor::full({1}, NAN).to("cuda").to(DType::i32).to_vector() == std::vector{0.0F});
}

TEST_CASE("NaN passes through relu, max pooling, amax and softmax") {
  const Tensor x = Tensor::from({1, 1, 2, 2}, {1, NAN, 3, 4}).to("cuda");
  CHECK(std::isnan(relu(x).to_vector()[1]));
  CHECK(std::isnan(max_pool2d(x, {}).to_vector()[0]));
  CHECK(std::isnan(amax(x).to_vector()[0]));
  CHECK(std::isnan(softmax(x).to_vector()[0]));
}

// NVIDIA's libraries do not promise this of their ReLU.
TEST_CASE("NaN passes through an activation that is fused into a product") {
  const Tensor weight = Tensor::random({16, 16});
  const Tensor x = Tensor::random({16, 16});
  x.data()[0] = NAN;
  for (const Activation kind : kActivations) {
    if (kind == Activation::relu) continue;
    CAPTURE(name_of(kind));
    const auto forward = [&](const Tensor& in) { return activate(kind, linear(in, weight)); };
    CHECK(std::isnan(Model("fused", forward, {.device = "cuda"}).run(x).to_vector()[15]));
  }
}

TEST_CASE("ops at their edges") {
  const Device gpu = Device::parse("cuda");
  check_activation_edges(gpu);
  check_ordering_edges(gpu);
  for (const TestedPrecision& precision : precisions()) {
    CAPTURE(precision.name);
    const Context context({.device = "cuda", .precision = precision.name});
    check_integer_edges(gpu);
    check_cast_edges(gpu);
    check_topk_edges(gpu);
    check_mask_edges(gpu, {precision.error, precision.error});
    const KernelChoice choice(KernelChoice::unchecked);
    const Context fused({.device = "cuda", .precision = precision.name});
    check_mask_edges(gpu, {precision.error, precision.error});
  }
}

TEST_CASE("an index outside the table gives NaN, or 0 for integers") {
  const Tensor table = Tensor::from({2}, {5, 7}).to("cuda");
  const Tensor indices = integers({2, -3, INT64_MIN, INT64_MAX, -1}, table.device());
  reference::Array expected(Shape{5}, NAN);
  expected.values.back() = 7;
  CHECK(difference(gather(table, indices, 0), expected, {}) == "");
  CHECK(integers_of(gather(table.to(DType::i32), indices, 0)) ==
        std::vector<int64_t>{0, 0, 0, 0, 7});
}

TEST_CASE("copies of any length come back whole") {
  for (const int64_t count : {0, 1, 262143, 262144, 262145, 3 * 262144 + 1}) {
    const Tensor x = Tensor::random({count}, count);
    CHECK((x.to("cuda").to_vector() == x.to_vector()));
  }
}

}  // namespace tenscope::testing
