// Shapes, views, shared storage and element types.
#include <doctest/doctest.h>

#include <cmath>
#include <numeric>

#include "support/dice.hpp"
#include "support/op_cases.hpp"
#include "tenscope/detail/half.hpp"

namespace tenscope::testing {
namespace {

using Floats = std::vector<float>;
using reference::Array;

// Each element holds its own place in memory.
Tensor counting(const Shape& shape) {
  Tensor tensor = Tensor::empty(shape);
  std::iota(tensor.data().begin(), tensor.data().end(), 0.0F);
  return tensor;
}

Shape random_factors(Dice& dice, int64_t elements) {
  Shape shape;
  for (int axis = dice.below(5); axis > 0; --axis) {
    int64_t size = dice.between(1, 6);
    while (elements % size != 0) --size;
    shape.push_back(size);
    elements /= size;
  }
  shape.push_back(elements);
  std::swap(shape[-1], shape[dice.below(shape.rank())]);
  return shape;
}

// Whether some strides lead to these places in memory.
bool has_strides(const Array& places) {
  const Shape& shape = places.shape();
  bool linear = true;
  reference::for_each_index(shape, [&](const Shape& index) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (index[axis] == 0) continue;
      Shape before = index;
      --before[axis];
      Shape unit = index;
      for (int other = 0; other < shape.rank(); ++other) unit[other] = other == axis ? 1 : 0;
      linear = linear && places.at(index) - places.at(before) == places.at(unit) - places.values[0];
    }
  });
  return linear;
}

struct Format {
  int fraction_bits;
  int bias;
  float (*widen)(uint16_t);
  uint16_t (*narrow)(float);
  DType dtype;

  int infinity() const { return (2 * bias + 1) << fraction_bits; }

  // By IEEE 754's formula, which gives the next power of two for the pattern of infinity.
  double value(int bits) const {
    const int exponent = bits >> fraction_bits;
    const int one = 1 << fraction_bits;
    return std::ldexp(bits % one + (exponent > 0 ? one : 0),
                      std::max(exponent, 1) - bias - fraction_bits);
  }

  bool converts_finite(int bits, int sign_bit) const {
    const float sign = sign_bit != 0 ? -1 : 1;
    const auto exact = static_cast<float>(sign * value(bits));
    const auto tie = static_cast<float>(sign * (value(bits) + value(bits + 1)) / 2);
    const int code = bits | sign_bit;
    return std::bit_cast<uint32_t>(widen(code)) == std::bit_cast<uint32_t>(exact) &&
           narrow(exact) == code && narrow(std::nextafter(tie, 0.0F)) == code &&
           narrow(tie) == code + bits % 2 &&
           narrow(std::nextafter(tie, sign * INFINITY)) == code + 1;
  }
};

constexpr std::array kFormats = {
    Format{10, 15, detail::f16_to_float, detail::float_to_f16, DType::f16},
    Format{7, 127, detail::bf16_to_float, detail::float_to_bf16, DType::bf16}};

}  // namespace

TEST_CASE("a tensor describes itself") {
  const Tensor x = counting({2, 3, 4});
  CHECK(x.strides() == Shape{12, 4, 1});
  CHECK(x.size(-1) == 4);
  CHECK(x.bytes() == 96);
  CHECK(x.to(DType::bf16).bytes() == 48);
  CHECK(to_string(x.shape()) == "[2, 3, 4]");
  CHECK(Tensor::full({}, 3).to_vector() == Floats{3});
  CHECK_FALSE(Tensor().defined());
  CHECK(to_string(Device::parse("cuda")) == "cuda:0");
  CHECK(Device::parse("cuda:12").index == 12);
}

TEST_CASE("views share storage, and keep it alive") {
  Tensor x = counting({2, 3, 4});
  const Tensor column = x.permute({2, 0, -2}).select(0, -1).slice(1, -2, 3);
  CHECK(column.to_vector() == Floats{7, 11, 19, 23});
  CHECK(x.flatten(1).shape() == Shape{2, 12});
  CHECK(x.reshape({4, -1}).shape() == Shape{4, 6});
  CHECK(x.contiguous().to(DType::f32).to("cpu").shares_storage_with(x));
  CHECK_FALSE(column.contiguous().shares_storage_with(x));
  x.data()[7] = -1;
  x = Tensor::zeros({2, 3, 4});
  CHECK(column.select(0, 0).expand({2, 2}).to_vector() == Floats{-1, 11, -1, 11});
}

TEST_CASE("wrap uses the caller's memory, and from copies it") {
  Floats values = {1, 2};
  const Tensor wrapped = Tensor::wrap({2}, values);
  const Tensor copied = Tensor::from({2}, values);
  values[0] = 5;
  CHECK(wrapped.to_vector() == Floats{5, 2});
  CHECK(copied.to_vector() == Floats{1, 2});
}

TEST_CASE("random values follow the seed, and have mean 0 and variance 1") {
  const Array x = Array::of(Tensor::random({100'001}, 7));
  CHECK(x.values == Array::of(Tensor::random({100'001}, 7)).values);
  CHECK(std::abs(mean(x).values[0]) < 0.015);
  CHECK(std::abs(mean(x * x).values[0] - 1) < 0.015);
  CHECK(std::abs(mean(x * Array::of(Tensor::random({100'001}, 8))).values[0]) < 0.015);
}

TEST_CASE("reshape keeps the order of elements, and copies only if no strides can") {
  Dice dice(2);
  int copies = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const Tensor base = counting(random_factors(dice, dice.pick({1, 12, 24, 36, 60})));
    Tensor view = base;
    Array places = Array::of(base);
    for (int step = dice.below(4); step > 0; --step) {
      const int axis = dice.below(view.rank());
      const int other = dice.below(view.rank());
      const int64_t begin = dice.below(view.size(axis));
      Shape wider = view.shape();
      if (wider[axis] == 1) wider[axis] = 3;
      const int kind = dice.below(3);
      const auto change = [&](const auto& x) {
        if (kind == 0) return x.transpose(axis, other);
        return kind == 1 ? x.slice(axis, begin, x.shape()[axis]) : x.expand(wider);
      };
      view = change(view);
      places = change(places);
    }
    const Shape shape = random_factors(dice, view.elements());
    INFO(view.shape(), " with strides ", view.strides(), " to ", shape);
    const Tensor reshaped = view.reshape(shape);
    CHECK(difference(reshaped, places.reshape(shape), {0, 0}) == "");
    CHECK(reshaped.shares_storage_with(base) == has_strides(places.reshape(shape)));
    copies += reshaped.shares_storage_with(base) ? 0 : 1;
  }
  CHECK(copies > 100);
}

TEST_CASE("empty tensors pass through the ops") {
  const Tensor none = Tensor::empty({0, 3, 8, 8});
  const Tensor channel = Tensor::full({3}, 1);
  const Tensor line = Tensor::full({8}, 1);
  CHECK(none.to_vector().empty());
  CHECK(conv2d(none, Tensor::zeros({5, 3, 3, 3})).shape() == Shape{0, 5, 6, 6});
  CHECK(linear(line, Tensor::zeros({0, 8})).shape() == Shape{0});
  CHECK(matmul(none, line).shape() == Shape{0, 3, 8});
  CHECK(attention(none, none, none).shape() == none.shape());
  CHECK(batch_norm(none, {channel, channel, channel, channel}).shape() == none.shape());
  CHECK(softmax(gelu(layer_norm(none, line, line)) + line, 0).shape() == none.shape());
  CHECK(max_pool2d(none, {}).shape() == Shape{0, 3, 4, 4});
  CHECK(mean(none, {2, 3}).shape() == Shape{0, 3});
  CHECK(none.transpose(0, 3).reshape({-1, 4}).to(DType::f16).shape() == Shape{0, 4});
  CHECK(concat({line.slice(0, 8, 8), channel, Tensor::wrap({0}, {})}, 0).to_vector() ==
        Floats(3, 1));
}

TEST_CASE("every f16 and bf16 widens exactly, and every boundary between two rounds to even") {
  for (const Format& format : kFormats) {
    CAPTURE(format.fraction_bits);
    int wrong = 0;
    for (const int sign : {0, 0x8000}) {
      for (int bits = 0; bits < format.infinity(); ++bits) {
        wrong += format.converts_finite(bits, sign) ? 0 : 1;
      }
      for (int bits = format.infinity() + 1; bits < 0x8000; ++bits) {
        wrong += std::isnan(format.widen(bits | sign)) ? 0 : 1;
      }
    }
    CHECK(wrong == 0);
    CHECK(format.widen(format.narrow(-INFINITY)) == -INFINITY);
    CHECK(format.widen(format.narrow(std::numeric_limits<float>::max())) == INFINITY);
    for (const uint32_t nan : {0x7f800001U, 0x7fc00000U, 0x7fffffffU, 0xffffffffU}) {
      CHECK(std::isnan(format.widen(format.narrow(std::bit_cast<float>(nan)))));
    }
  }
}

TEST_CASE("a tensor of every finite f16 survives the conversion, subnormal ones too") {
  const Format& f16 = kFormats[0];
  Floats values(f16.infinity());
  for (int bits = 0; bits < f16.infinity(); ++bits)
    values[bits] = static_cast<float>(f16.value(bits));
  CHECK(Tensor::wrap({f16.infinity()}, values).to(f16.dtype).to_vector() == values);
}

TEST_CASE("conversion to an integer truncates and saturates") {
  const Tensor x = Tensor::from({6}, {-2.9F, 0.5F, 0, 1e30F, -INFINITY, NAN});
  const Tensor narrow = x.to(DType::i32);
  CHECK(std::ranges::equal(narrow.data<int32_t>(), std::array{-2, 0, 0, INT32_MAX, INT32_MIN, 0}));
  const Tensor wide = x.to(DType::i64);
  CHECK(wide.data<int64_t>()[3] == INT64_MAX);
  CHECK(x.to(DType::boolean).to_vector() == Floats{1, 1, 0, 1, 1, 1});
  wide.data<int64_t>()[0] = INT64_MAX - 1;
  CHECK(concat({wide, wide}, 0).data<int64_t>()[6] == INT64_MAX - 1);
}

TEST_CASE("conversion to a narrower integer saturates") {
  const std::array<int64_t, 4> values = {int64_t{1} << 40, -(int64_t{1} << 40), 200, -7};
  const Tensor wide = Tensor::wrap({4}, values);
  const Tensor narrow = wide.to(DType::i32);
  CHECK(std::ranges::equal(narrow.data<int32_t>(), std::array{INT32_MAX, INT32_MIN, 200, -7}));
  CHECK(wide.to(DType::u8).to_vector() == Floats{255, 0, 200, 0});
  CHECK(wide.to(DType::u8).to(DType::i8).to_vector() == Floats{127, 0, 127, 0});
}

}  // namespace tenscope::testing
