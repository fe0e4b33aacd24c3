// What each op says about operands that it cannot take.
#include <doctest/doctest.h>

#include "core/planted.hpp"
#include "tenscope/error.hpp"
#include "tenscope/ops.hpp"

#define CHECK_INVALID(expression, message) CHECK_THROWS_WITH_AS(expression, message, InvalidInput)

namespace tenscope::testing {
namespace {

Tensor of(const Shape& shape) { return Tensor::zeros(shape); }

}  // namespace

TEST_CASE("errors of shapes and data") {
  CHECK_INVALID(of({2, -3}), "shape [2, -3] has a negative size");
  CHECK_INVALID(of({1, 1, 1, 1, 1, 1, 1, 1, 1}), "a tensor has at most 8 axes");
  CHECK_THROWS_AS(of({INT64_MAX, INT64_MAX}), OutOfMemory);
  CHECK_THROWS_AS(Tensor::empty({1 << 22, 1 << 22}), OutOfMemory);
  CHECK_INVALID(Tensor::from({3}, {1, 2}), "shape [3] takes 3 values, but 2 were given");
  CHECK_INVALID(Tensor::wrap({3}, {}), "shape [3] takes 3 values, but 0 were given");
  CHECK_INVALID(Tensor().to_vector(), "the tensor is undefined");
  CHECK_INVALID(of({2, 3}).transpose(0, 1).data(),
                "the tensor is a strided view; use contiguous()");
  CHECK_INVALID(of({2}).data<int32_t>(), "the tensor holds f32, not i32");
  CHECK_INVALID(weight({2}).data(),
                "a model's weight is not kept in memory; use to(\"cpu\") or to_vector()");
}

TEST_CASE("errors of views") {
  const Tensor x = of({2, 3});
  CHECK_INVALID(x.size(2), "size: shape [2, 3] has no axis 2");
  CHECK_INVALID(x.reshape({4, -1}), "reshape: [2, 3] has 6 elements, which do not fill [4, -1]");
  CHECK_INVALID(x.reshape({-1, -1}), "shape [-1, -1] has a negative size");
  CHECK_INVALID(x.flatten(2), "flatten: shape [2, 3] has no axis 2");
  CHECK_INVALID(x.transpose(0, -3), "transpose: shape [2, 3] has no axis -3");
  CHECK_INVALID(x.permute({1, -1}), "permute: [1, -1] must name each axis of [2, 3] once");
  CHECK_INVALID(x.slice(1, 2, 4), "slice: [2, 4) is not within axis 1 of [2, 3]");
  CHECK_INVALID(x.slice(1, 2, 1), "slice: [2, 1) is not within axis 1 of [2, 3]");
  CHECK_INVALID(x.select(0, -3), "select: index -3 is not within axis 0 of [2, 3]");
  CHECK_INVALID(x.expand({1, 3}), "expand: [2, 3] does not broadcast to [1, 3]");
  CHECK_INVALID(Tensor().reshape({2}), "reshape: the source is an undefined tensor");
}

TEST_CASE("errors of products") {
  CHECK_INVALID(
      matmul(of({2, 3}), of({4, 5})),
      "matmul: cannot multiply [2, 3] by [4, 5]: the inner sizes must be equal and not zero");
  CHECK_INVALID(matmul(of({3}), of({4})),
                "matmul: cannot multiply [3] by [4]: the inner sizes must be equal and not zero");
  CHECK_INVALID(
      matmul(of({2, 3}), of({7, 4, 5})),
      "matmul: cannot multiply [2, 3] by [7, 4, 5]: the inner sizes must be equal and not zero");
  CHECK_INVALID(matmul(of({2, 1, 3}), of({4, 3, 1})),
                "matmul: shapes [2] and [4] do not broadcast");
  CHECK_INVALID(matmul(of({}), of({3})), "matmul: each operand needs at least one axis");
  CHECK_INVALID(linear(of({2, 3}), of({5, 4})),
                "linear: x is [2, 3], but weight [5, 4] takes 4 input channels");
  CHECK_INVALID(linear(of({3}), of({3})), "linear: weight is [3], but must be [out, in]");
  CHECK_INVALID(linear(of({3}), of({5, 3}), of({4})), "linear: bias is [4], but must be [5]");
  CHECK_INVALID(linear({}, of({5, 3})), "linear: x is an undefined tensor");

  const Tensor q = of({1, 2, 5, 8});
  CHECK_INVALID(attention(of({5, 8}), q, q),
                "attention: q is [5, 8], but must be [batch, heads, tokens, depth]");
  CHECK_INVALID(attention(q, of({1, 2, 5, 4}), q),
                "attention: k is [1, 2, 5, 4], but must be [1, 2, 5, 8]");
  CHECK_INVALID(attention(q, q, of({1, 2, 6, 8})),
                "attention: v is [1, 2, 6, 8], but must be [1, 2, 5, 8]");
  CHECK_INVALID(attention(q, q.slice(2, 0, 0), q.slice(2, 0, 0)),
                "attention: k is empty: [1, 2, 0, 8]");
}

TEST_CASE("errors of windows") {
  const Tensor x = of({1, 3, 4, 4});
  const Tensor w = of({8, 3, 3, 3});
  CHECK_INVALID(conv2d(of({3, 4, 4}), w),
                "conv2d: x is [3, 4, 4], but must be [batch, channels, height, width]");
  CHECK_INVALID(conv2d(x, of({8, 4, 3, 3})),
                "conv2d: x is [1, 3, 4, 4], but weight [8, 4, 3, 3] takes 4 input channels");
  CHECK_INVALID(conv2d(x, w, {}, {.stride = 0}),
                "conv2d: stride is 0x0, but must be from 1 to 1073741824");
  CHECK_INVALID(conv2d(x, w, {}, {.padding = {0, -1}}),
                "conv2d: padding is 0x-1, but must be from 0 to 1073741824");
  CHECK_INVALID(conv2d(x, w, {}, {.dilation = 2}),
                "conv2d: a 3x3 window does not fit in x, which is [1, 3, 4, 4]");
  CHECK_INVALID(max_pool2d(x, {5}),
                "max_pool2d: a 5x5 window does not fit in x, which is [1, 3, 4, 4]");
  CHECK_INVALID(avg_pool2d(x, {3, 1, 2}),
                "avg_pool2d: padding 2x2 is more than half of the 3x3 window");
}

TEST_CASE("errors of the other ops") {
  const Tensor x = of({2, 3});
  const Tensor row = of({3});
  CHECK_INVALID(x + of({2}), "add: shapes [2, 3] and [2] do not broadcast");
  CHECK_INVALID(x / Tensor(), "divide: the right operand is an undefined tensor");
  CHECK_INVALID(gelu({}), "gelu: x is an undefined tensor");
  CHECK_INVALID(softmax(x, 2), "softmax: shape [2, 3] has no axis 2");
  CHECK_INVALID(batch_norm(x, {row, row, row, x}),
                "batch_norm: running_var is [2, 3], but must be [3]");
  CHECK_INVALID(batch_norm(row, {row, row, row, row}), "batch_norm: shape [3] has no axis 1");
  CHECK_INVALID(layer_norm(x, of({2}), row), "layer_norm: weight is [2], but must be [3]");
  CHECK_INVALID(sum(x, {1, -1}), "sum: axes [1, -1] name one axis twice");
  CHECK_INVALID(amax(of({0, 3})), "amax: axis 0 of [0, 3] is empty");
  CHECK_INVALID(concat({}, 0), "concat: there are no parts");
  CHECK_INVALID(concat({x, row}, 0), "concat: parts [2, 3] and [3] may differ only along axis 0");
  CHECK_INVALID(concat({x, x.to(DType::i32)}, 0), "concat: one part holds f32 and another i32");
  CHECK_THROWS_WITH_AS(relu(x.to(DType::f16)),
                       "relu: the CPU computes in f32, but an operand holds f16", Unavailable);
}

}  // namespace tenscope::testing
