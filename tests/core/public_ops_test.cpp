// Each public name reaches the op that it should. The expected values are worked out by hand.
#include <doctest/doctest.h>

#include <cmath>

#include "support/checks.hpp"
#include "tenscope/error.hpp"
#include "tenscope/ops.hpp"

namespace app {
namespace {

tenscope::Tensor silu(const tenscope::Tensor& x) { return x + 1; }
tenscope::Tensor clamp(const tenscope::Tensor& x, double low, double high) {
  return x * static_cast<float>(high - low);
}

TEST_CASE("a program's own function wins over an op of the same name") {
  using namespace tenscope;
  CHECK(clamp(silu(Tensor::zeros({1})), 1.0, 8.0).to_vector()[0] == 7);
}

}  // namespace
}  // namespace app

namespace tenscope::testing {
namespace {

bool holds(const Tensor& actual, const std::vector<float>& expected) {
  return std::ssize(expected) == actual.elements() &&
         relative_error(actual.to_vector(), expected) < 1e-6;
}

}  // namespace

TEST_CASE("activations by name") {
  const Tensor x = Tensor::from({3}, {-1, 1, 8});
  CHECK(holds(gelu_tanh(x), {-0.15880801F, 0.84119199F, 8}));
  CHECK(holds(relu6(x), {0, 1, 6}));
  CHECK(holds(sigmoid(x), {0.26894142F, 0.73105858F, 0.99966465F}));
  CHECK(holds(silu(x), {-0.26894142F, 0.73105858F, 7.9973172F}));
  CHECK(holds(hard_sigmoid(x), {1.0F / 3, 2.0F / 3, 1}));
  CHECK(holds(hard_swish(x), {-1.0F / 3, 2.0F / 3, 8}));
  CHECK(holds(tanh(x), {-0.76159416F, 0.76159416F, 0.99999977F}));
  CHECK(holds(erf(x), {-0.84270079F, 0.84270079F, 1}));
  CHECK(holds(sqrt(x + 1), {0, 1.41421356F, 3}));
}

TEST_CASE("clamp, maximum, minimum and pow") {
  const Tensor x = Tensor::from({3}, {-1, 2, 9});
  CHECK(holds(clamp(x, 1, 3), {1, 2, 3}));
  CHECK(holds(clamp(x, 0, 6), {0, 2, 6}));
  CHECK(holds(clamp(x, 0, Tensor()), {0, 2, 9}));
  CHECK(holds(clamp(x, Tensor(), 0), {-1, 0, 0}));
  CHECK(holds(maximum(x, 2) + minimum(3, x), {1, 4, 12}));
  CHECK(holds(pow(x, 2) + pow(x, 3), {0, 12, 810}));
  CHECK(holds(pow(x + 7, 0.5F), {2.44948974F, 3, 4}));
}

TEST_CASE("comparisons, and numbers beside integers") {
  for (const DType dtype : {DType::f32, DType::i64, DType::u8}) {
    const Tensor x = Tensor::from({3}, {1, 2, 3}).to(dtype);
    const auto pattern = [](const Tensor& truths) {
      REQUIRE(truths.dtype() == DType::boolean);
      std::string text;
      for (const bool truth : truths.data<const bool>()) text += truth ? '1' : '0';
      return text;
    };
    CHECK(pattern(eq(x, 2)) + pattern(ne(x, 2)) == "010101");
    CHECK(pattern(lt(x, 2)) + pattern(le(x, 2)) == "100110");
    CHECK(pattern(gt(x, 2)) + pattern(ge(x, 2)) == "001011");
    const Tensor chosen = where(gt(x, 1), x * 2, 7);
    CHECK(chosen.dtype() == dtype);
    CHECK(holds(clamp(chosen, 5, 100), {7, 5, 6}));
  }
  const Tensor bytes = Tensor::zeros({1}).to(DType::u8);
  CHECK_THROWS_WITH_AS(gt(bytes, -1), "the number -1 is outside the range of u8", InvalidInput);
  CHECK_THROWS_WITH_AS(bytes + 256.0F, "the number 256 is outside the range of u8", InvalidInput);
  for (const float number : {0.5F, 0x1p24F}) {
    CHECK_THROWS_WITH_AS(bytes + number, "add: one operand holds u8 and the other f32",
                         InvalidInput);
  }
}

TEST_CASE("gather, cumsum and topk count axes from the end too") {
  const Tensor x = Tensor::from({2, 3}, {5, 9, 7, 3, 1, 2});
  CHECK(holds(gather(x, Tensor::from({2}, {2, -3}).to(DType::i64), -1), {7, 5, 2, 3}));
  CHECK(holds(cumsum(x, -1), {5, 14, 21, 3, 4, 6}));
  CHECK(holds(pad(x, {0, 1}, {0, 0}), {0, 5, 9, 7, 0, 3, 1, 2}));
  CHECK(holds(topk(x, 2).values, {9, 7, 3, 2}));
  CHECK(holds(topk(x, 2).indices, {1, 2, 0, 2}));
  CHECK(holds(topk(x, 1, {.axis = -2, .largest = false}).values, {3, 1, 2}));
  CHECK(topk(x, 0).indices.shape() == Shape{2, 0});
  CHECK_THROWS_WITH_AS(topk(x, 4), "topk: k is 4, but axis 1 of [2, 3] allows 0 to 3",
                       InvalidInput);
}

TEST_CASE("conv_transpose2d adds a window for each pixel") {
  const Tensor x = Tensor::from({1, 1, 1, 2}, {1, 10});
  const Tensor weight = Tensor::from({1, 1, 1, 3}, {1, 2, 3});
  CHECK(holds(conv_transpose2d(x, weight, {}, {.stride = 2}), {1, 2, 13, 20, 30}));
  CHECK(holds(conv_transpose2d(x, weight, Tensor::full({1}, 100),
                               {.stride = 2, .padding = {0, 1}, .output_padding = {0, 1}}),
              {102, 113, 120, 130}));
}

TEST_CASE("a boolean mask says which keys a query sees") {
  const Tensor zeros = Tensor::zeros({1, 1, 3, 2});
  const Tensor values = Tensor::from({1, 1, 3, 1}, {1, 2, 6});
  const Tensor causal = Tensor::from({3, 3}, {1, 0, 0, 1, 1, 0, 1, 1, 1}).to(DType::boolean);
  CHECK(holds(masked_attention(zeros, zeros, values, causal), {1, 1.5F, 3}));
}

TEST_CASE("an integer beside integers is exact, however large") {
  const std::array<int64_t, 3> values = {16'777'216, 16'777'217, INT64_MAX};
  const Tensor ids = Tensor::wrap({3}, values);
  CHECK(eq(ids, 16'777'217).to_vector() == std::vector<float>{0, 1, 0});
  CHECK(lt(ids, INT64_MAX).to_vector() == std::vector<float>{1, 1, 0});
}

}  // namespace tenscope::testing
