// Special values, error bounds and long sums.
#include <doctest/doctest.h>

#include <cmath>

#include "kernel_sets.hpp"
#include "support/op_cases.hpp"
#include "tenscope/detail/constant.hpp"

namespace tenscope::testing {
namespace {

using reference::Array;

Tensor evenly_spaced(int64_t count, double first, double last) {
  Tensor tensor = Tensor::empty({count});
  const double step = (last - first) / static_cast<double>(count - 1);
  int index = 0;
  for (float& value : tensor.data()) value = static_cast<float>(first + step * index++);
  return tensor;
}

template <class Formula>
std::string miss(const std::vector<Tensor>& operands, Formula formula, Tolerance tolerance = {}) {
  std::vector<Array> arrays(operands.size());
  std::ranges::transform(operands, arrays.begin(), Array::of);
  return difference(formula(operands), formula(arrays), tolerance);
}

void check_nan_in_rows(int64_t size, int64_t place) {
  CAPTURE(size);
  CAPTURE(place);
  const std::vector operands = {Tensor::random({3, size}), Tensor::random({size}, 1),
                                Tensor::random({17, size}, 2)};
  operands[0].data()[size + place] = NAN;
  CHECK(miss(operands, [](const auto& in) { return relu(in[0]); }) == "");
  CHECK(miss(operands, [](const auto& in) { return gelu(in[0]); }) == "");
  CHECK(miss(operands, [](const auto& in) { return in[0] * 0.0F; }) == "");
  CHECK(miss(operands, [](const auto& in) { return layer_norm(in[0], in[1], in[1]); }) == "");
  CHECK(miss(operands, [](const auto& in) { return linear(in[0], in[2]); }) == "");
  for (const int axis : {0, 1}) {
    CHECK(miss(operands, [=](const auto& in) { return softmax(in[0], axis); }) == "");
    CHECK(miss(operands, [=](const auto& in) { return amax(in[0], {axis}); }) == "");
    CHECK(miss(operands, [=](const auto& in) { return mean(in[0], {axis}); }) == "");
  }
}

}  // namespace

TEST_CASE("a NaN reaches the results that depend on it, and no others") {
  on_each_kernel_set([] {
    for (const int64_t size : {1, 3, 16, 37, 131}) {
      for (const int64_t place : {int64_t{0}, size / 2, size - 1}) check_nan_in_rows(size, place);
    }
    const std::vector operands = {Tensor::random({2, 19, 6, 7}), Tensor::random({5, 19, 3, 3}, 1)};
    for (const size_t place : {0, 8, 500, 797}) operands[0].data()[place] = NAN;
    CHECK(miss(operands, [](const auto& in) { return max_pool2d(in[0], {3, 2, 1}); }) == "");
    CHECK(miss(operands, [](const auto& in) { return avg_pool2d(in[0], {3, 2, 1}); }) == "");
    CHECK(miss(operands, [](const auto& in) { return conv2d(in[0], in[1], {}, {1, 1}); }) == "");
    CHECK(miss(operands, [](const auto& in) { return attention(in[0], in[0], in[0]); }) == "");
  });
}

TEST_CASE("Winograd's method keeps a NaN, and keeps it within its image") {
  const Tensor weight =
      detail::make_constant({16, 16, 3, 3}, [](std::span<float> w) { std::ranges::fill(w, 1); });
  on_each_kernel_set([&] {
    for (const int64_t side : {6, 13}) {
      const Tensor x = Tensor::zeros({2, 16, side, side});
      x.data()[2 * side + 3] = NAN;
      const Tensor y = conv2d(x, weight, {}, {1, 1});
      for (const float value : y.select(0, 0).slice(1, 1, 4).slice(2, 2, 5).to_vector()) {
        CHECK(std::isnan(value));
      }
      CHECK(difference(y.select(0, 1), Array({16, side, side}), {0, 0}) == "");
    }
  });
}

TEST_CASE("infinities behave as IEEE 754 says") {
  on_each_kernel_set([] {
    Tensor x = Tensor::random({4, 37});
    x.data()[3] = x.data()[36] = -INFINITY;
    x.data()[40] = INFINITY;
    std::ranges::fill(x.select(0, 2).data(), -INFINITY);
    CHECK(miss({x}, [](const auto& in) { return relu(in[0]); }) == "");
    CHECK(miss({x}, [](const auto& in) { return softmax(in[0]); }) == "");
    CHECK(miss({x}, [](const auto& in) { return amax(in[0], {1}); }) == "");
    CHECK(miss({x}, [](const auto& in) { return sum(in[0], {0}); }) == "");
    CHECK(miss({x}, [](const auto& in) { return in[0] / 0.0F; }) == "");
    // What is masked out gets no share at all.
    CHECK(softmax(x).data()[3] == 0);
    CHECK(softmax(x).data()[36] == 0);
    CHECK(gelu(x).data()[40] == INFINITY);
  });
}

TEST_CASE("GELU's error is within 4e-7 of its argument's size") {
  const Tensor x = concat({evenly_spaced(100'001, -7, 7), evenly_spaced(101, -1e30, 1e30),
                           evenly_spaced(101, -1e-20, 1e-20)},
                          0);
  const Array exact = gelu(Array::of(x));
  on_each_kernel_set([&] {
    const Array errors = (Array::of(gelu(x)) - exact) / Array::of(x);
    // The fit's 8e-8, and a few roundings of 6e-8 each. Zero over zero is passed over.
    double worst = 0;
    for (const double error : errors.values) worst = std::fmax(worst, std::abs(error));
    CHECK(worst < 4e-7);
  });
}

TEST_CASE("the exponential is within 3e-7 of its value down to -87") {
  // softmax([x, 0]) is e^x / (1 + e^x) and 1 / (1 + e^x), whose ratio rounds once more.
  const Tensor x = evenly_spaced(50'001, -87, 0).reshape({-1, 1});
  const Tensor pairs = concat({x, Tensor::zeros(x.shape())}, 1);
  on_each_kernel_set([&] {
    const std::vector<float> shares = softmax(pairs).to_vector();
    double worst = 0;
    size_t next = 0;
    for (const double power : x.data()) {
      const double ratio = static_cast<double>(shares[next]) / shares[next + 1];
      worst = std::max(worst, std::abs(ratio / std::exp(power) - 1));
      next += 2;
    }
    CHECK(worst < 3e-7 + 0x1p-24);
  });
}

TEST_CASE("long sums do not drift") {
  constexpr int64_t kCount = 300'000;
  const Tensor x = Tensor::full({kCount, 2}, 0.1F);
  const Tensor peaked = Tensor::zeros({kCount});
  peaked.data()[0] = 1;
  const Array shares = softmax(Array::of(peaked));
  on_each_kernel_set([&] {
    CHECK(difference(sum(x, {0}), Array({2}, kCount * double{0.1F}), {}) == "");
    CHECK(difference(mean(x.reshape({400, 1500}), {0}), Array({1500}, 0.1F), {}) == "");
    CHECK(difference(sum(x), 2 * kCount * double{0.1F}, {}) == "");
    CHECK(difference(softmax(peaked), shares, {}) == "");
  });
}

TEST_CASE("layer norm keeps its accuracy far from zero") {
  const std::vector operands = {Tensor::random({5, 768}) + 1000.0F, Tensor::random({768}, 1)};
  // The mean itself is only known to 6e-5. A variance from the mean square would be off by 10%.
  on_each_kernel_set([&] {
    CHECK(miss(operands, [](const auto& in) { return layer_norm(in[0], in[1], in[1]); },
               {1e-3, 1e-3}) == "");
  });
}

}  // namespace tenscope::testing
