// int8 ops against the double-precision reference, in which these sums are exact.
#pragma once

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "support/dice.hpp"
#include "support/reference.hpp"
#include "tenscope/detail/ops/quantized.hpp"

namespace tenscope::testing {

/// `extremes` has only the least and the greatest value, which saturate 16-bit sums of pairs.
enum class Fill : uint8_t { random, extremes, greatest, least };

inline Tensor eight_bit(const Shape& shape, DType dtype, Fill fill, Dice& dice) {
  const Tensor values = Tensor::empty(shape);
  for (float& value : values.data()) {
    const int step = fill == Fill::random     ? dice.below(256)
                     : fill == Fill::extremes ? 255 * dice.below(2)
                                              : 255 * int{fill == Fill::greatest};
    value = static_cast<float>(dtype == DType::i8 ? step - 128 : step);
  }
  return values.to(dtype);
}

inline reference::Array less_zero_point(const Tensor& values, const Tensor& zero_points) {
  reference::Array result = reference::Array::of(values.to(DType::f32));
  const std::vector<float> zeros =
      zero_points.defined() ? zero_points.to_vector() : std::vector{0.0F};
  for (size_t i = 0; i < result.values.size(); ++i) {
    result.values[i] -= zeros[i / (result.values.size() / zeros.size())];
  }
  return result;
}

struct Int8Case {
  Shape x;
  Shape weight;
  /// Unset for a linear layer, whose rows each have a zero point.
  std::optional<Conv2dOptions> options = {};
  Fill x_fill = Fill::random;
  Fill weight_fill = Fill::random;
  /// u8 weights, with a zero point for each channel.
  bool asymmetric = false;
  /// The second weight of each pair of channels is cut back until the pair sums to 128 at most.
  bool bounded_pairs = false;
};

inline Tensor with_bounded_pairs(const Tensor& weight) {
  std::vector<float> values = weight.to_vector();
  const size_t taps = weight.elements() / (weight.size(0) * weight.size(1));
  for (size_t i = 0; i < values.size(); ++i) {
    if (i / taps % 2 == 0) continue;
    values[i] = std::clamp(values[i], -128 - values[i - taps], 128 - values[i - taps]);
  }
  return Tensor::from(weight.shape(), values).to(DType::i8);
}

/// The operands of a case, and its sums by the reference.
struct Int8Operands {
  explicit Int8Operands(const Int8Case& it) : inputs(detail::Int8ProductOp::kInputs) {
    using enum detail::Int8ProductOp::MoreInput;
    Dice dice(it.x.elements() + it.weight.elements());
    op.convolution = it.options;
    op.result = DType::i32;
    inputs[0] = eight_bit(it.x, DType::u8, it.x_fill, dice);
    inputs[1] = eight_bit(it.weight, it.asymmetric ? DType::u8 : DType::i8, it.weight_fill, dice);
    op.bounded_pairs = it.bounded_pairs;
    if (it.bounded_pairs) inputs[1] = with_bounded_pairs(inputs[1]);
    inputs[kXZero] = eight_bit({it.options ? 1 : it.x[0]}, DType::u8,
                               it.x_fill == Fill::greatest ? Fill::least : Fill::random, dice);
    if (it.asymmetric)
      inputs[kWeightZero] = eight_bit({it.weight[0]}, DType::u8, Fill::extremes, dice);
    const reference::Array x = less_zero_point(inputs[0], inputs[kXZero]);
    const reference::Array weight = less_zero_point(inputs[1], inputs[kWeightZero]);
    sums =
        it.options ? reference::conv2d(x, weight, {}, *it.options) : reference::linear(x, weight);
    description =
        fmt::format("{} by {} {}", to_string(it.x), to_string(it.weight), op.attributes());
  }

  Tensor run() const { return detail::apply(op.clone(), inputs); }

  void check_sums() const {
    INFO(description);
    const Tensor got = run();
    REQUIRE(got.shape() == sums.shape());
    CHECK(std::ranges::equal(got.data<const int32_t>(), sums.values));
  }

  detail::Int8ProductOp op;
  std::vector<Tensor> inputs;
  reference::Array sums;
  std::string description;
};

/// One of each algorithm and format, small enough for an instruction that traps.
inline std::vector<Int8Case> small_saturating_cases() {
  std::vector<Int8Case> cases;
  for (const bool asymmetric : {false, true}) {
    const auto add = [&](const Shape& x, const Shape& weight,
                         std::optional<Conv2dOptions> options) {
      cases.push_back({x, weight, options, Fill::extremes, Fill::extremes, asymmetric});
    };
    add({13, 37}, {21, 37}, {});
    add({1, 3, 9, 11}, {16, 3, 5, 5}, Conv2dOptions{.stride = 2, .padding = 2});
    add({1, 20, 6, 7}, {20, 1, 3, 3}, Conv2dOptions{.padding = 1, .groups = 20});
    add({1, 32, 8, 8}, {32, 32, 3, 3}, Conv2dOptions{.padding = 1});
  }
  return cases;
}

}  // namespace tenscope::testing
