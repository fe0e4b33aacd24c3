// Shape rules and costs.
#include "support/ops_by_kind.hpp"

#include <doctest/doctest.h>

#include "core/planted.hpp"
#include "tenscope/detail/ops/matrix.hpp"
#include "tenscope/detail/ops/reduction.hpp"
#include "tenscope/error.hpp"
#include "tenscope/profiler.hpp"

namespace tenscope::testing {
namespace {

using namespace detail;

Tensor zeros(const Shape& shape, DType dtype = DType::f32) {
  return Tensor::zeros(shape).to(dtype);
}

}  // namespace

#define CHECK_INVALID(expression, message) CHECK_THROWS_WITH_AS(expression, message, InvalidInput)

TEST_CASE("errors of groups and masks") {
  const Tensor x = zeros({1, 6, 3, 3});
  CHECK_INVALID(conv2d(x, zeros({4, 2, 1, 1}), {}, {.groups = 3}),
                "conv2d: groups is 3, but must be positive and divide the 4 output channels");
  CHECK_THROWS_AS(conv2d(x, zeros({4, 2, 1, 1}), {}, {.groups = 0}), InvalidInput);
  CHECK_INVALID(
      conv2d(x, zeros({4, 2, 1, 1}), {}, {.groups = 2}),
      "conv2d: x is [1, 6, 3, 3], but weight [4, 2, 1, 1] in 2 groups takes 4 input channels");
  CHECK_INVALID(attend({x, x, x, zeros({2, 1, 1, 3})}, {}),
                "attention: the mask is [2, 1, 1, 3], but must broadcast to the scores, which are "
                "[1, 6, 3, 3]");
  CHECK_THROWS_AS(attend({x, x, x, zeros({3}, DType::i64)}, {}), InvalidInput);
  CHECK_INVALID(attend({x, x, x}, {.scale = 0.0F}),
                "attention: the scale is 0, but must be positive and finite");
}

TEST_CASE("errors of types and indexing") {
  const Tensor x = zeros({2, 3});
  const Tensor whole = zeros({3}, DType::i64);
  const Tensor truth = zeros({3}, DType::boolean);
  CHECK_INVALID(x + whole, "add: one operand holds f32 and the other i64");
  CHECK_INVALID(truth + truth, "add: the operands hold bool; convert them first");
  CHECK_THROWS_AS(calculate(Arithmetic::bit_and, x, x), InvalidInput);
  CHECK_THROWS_AS(compare(Relation::less, x, whole), InvalidInput);
  CHECK_INVALID(where(x, x, x), "where: the condition holds f32, but must hold bool");
  CHECK_INVALID(where(truth, zeros({2}), 0.0F), "where: shapes [3] and [2] do not broadcast");
  CHECK_INVALID(gather(x, x, 0), "gather: the indices hold f32, but must hold i32 or i64");
  CHECK_INVALID(gather(x, whole, 2), "gather: shape [2, 3] has no axis 2");
  CHECK_INVALID(pad(x, {1}, {1}, 0), "pad: x is [2, 3], so paddings [1] and [1] need 2 sizes each");
  CHECK_THROWS_AS(pad(x, {0, -1}, {0, 0}, 0), InvalidInput);
  CHECK_INVALID(cumsum(truth, 0), "cumsum: x holds bool, but must hold numbers");
}

TEST_CASE("the errors and the cost of a transposed convolution") {
  const Tensor x = zeros({2, 6, 3, 4});
  const Tensor weight = zeros({6, 5, 2, 3});
  CHECK_INVALID(
      conv_transpose2d(x, zeros({5, 6, 2, 3})),
      "conv_transpose2d: x is [2, 6, 3, 4], but weight [5, 6, 2, 3] takes 5 input channels");
  CHECK_INVALID(
      conv_transpose2d(x, weight, {}, {.groups = 4}),
      "conv_transpose2d: groups is 4, but must be positive and divide the 6 input channels");
  CHECK_INVALID(conv_transpose2d(x, weight, zeros({5}), {.groups = 2}),
                "conv_transpose2d: bias is [5], but must be [10]");
  CHECK_INVALID(conv_transpose2d(x, weight, {}, {.stride = 2, .output_padding = {1, 2}}),
                "conv_transpose2d: output_padding is 1x2, but must be less than the stride, 2x2, "
                "or the dilation, 1x1");
  CHECK_INVALID(conv_transpose2d(x, weight, {}, {.padding = 2}),
                "conv_transpose2d: padding is 2x2, which leaves nothing of the result for x, which "
                "is [2, 6, 3, 4]");
  CHECK_INVALID(conv_transpose2d(zeros({1, 6, 0, 4}), weight),
                "conv_transpose2d: x has no pixels: [1, 6, 0, 4]");
  CHECK_THROWS_AS(conv_transpose2d(x, weight, {}, {.stride = 0}), InvalidInput);

  const std::vector<Tensor> inputs = {x, weight, {}};
  const ConvTranspose2dOp op({.stride = 2, .padding = 1, .output_padding = {1, 0}, .groups = 2});
  const Shape result = op.infer(inputs).front().shape;
  CHECK(result == Shape{2, 10, 5, 7});
  CHECK(op.cost(inputs, result).macs == 2 * 6 * 3 * 4 * (5 * 2 * 3));
}

TEST_CASE("a grouped convolution counts the multiply-adds within its groups") {
  const std::vector<Tensor> inputs = {zeros({1, 8, 5, 5}), zeros({12, 2, 3, 3}), {}, {}};
  const Conv2dOp op({.groups = 4});
  CHECK(op.cost(inputs, op.infer(inputs).front().shape).macs == 12 * 3 * 3 * (2 * 3 * 3));
}

TEST_CASE("the cost of a huge pooling window does not overflow") {
  const Pool2dOp op(Reduction::max, {.window = 1 << 30, .padding = 1 << 29});
  CHECK(op.cost({}, {1, 64, 2, 2}).elementwise_flops >= int64_t{1} << 60);
}

TEST_CASE("a gather's bytes are those of the rows that it reads") {
  const auto bytes_for = [](int64_t count) {
    const Tensor indices = zeros({count}, DType::i64);
    const Profiler profiler;
    const Profiler::Binding binding(profiler);
    {
      const Profiler::Run run(profiler);
      gather(zeros({100, 8}), indices, 0);
    }
    return profiler.report().results.at(0).ops.at(0).bytes;
  };
  CHECK(bytes_for(3) == 3 * (8 + 32 + 32));
  CHECK(bytes_for(500) == 500 * (8 + 32) + 100 * 32);
}

TEST_CASE("constants that differ only in an attribute are not taken for each other") {
  const Tensor x = weight({2, 2});
  const Tensor first = pad(x, {0, 1}, {0, 0}, 1);
  const Tensor second = pad(x, {0, 1}, {0, 0}, 2);
  CHECK((second * zeros({}) + second - (first * zeros({}) + first)).to_vector() ==
        std::vector<float>{1, 0, 0, 1, 0, 0});
  CHECK(cumsum(x, 0).to_vector() != cumsum(x, 1).to_vector());
}

}  // namespace tenscope::testing
