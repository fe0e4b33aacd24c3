// Special values that every device must treat alike.
#pragma once

#include <doctest/doctest.h>

#include <cmath>
#include <limits>

#include "support/op_cases.hpp"
#include "support/ops_by_kind.hpp"

namespace tenscope::testing {

inline Tensor integers(const std::vector<int64_t>& values, Device device = {}) {
  const Tensor tensor = Tensor::empty({std::ssize(values)}, DType::i64);
  std::ranges::copy(values, tensor.data<int64_t>().begin());
  return tensor.to(device);
}

inline std::vector<int64_t> integers_of(const Tensor& tensor) {
  const Tensor host = tensor.to(Device{}).to(DType::i64).contiguous();
  return {host.data<int64_t>().begin(), host.data<int64_t>().end()};
}

inline void check_activation_edges(Device device) {
  for (const Activation kind : kActivations) {
    CAPTURE(name_of(kind));
    for (const float value : {NAN, INFINITY, -INFINITY, 3e38F, -3e38F, 0.0F}) {
      CAPTURE(value);
      // Whole vectors and a rest.
      const Tensor x = Tensor::full({19}, value);
      const reference::Array expected = activate(kind, reference::Array::of(x));
      CHECK(difference(activate(kind, x.to(device)).slice(0, 0, 1), expected.slice(0, 0, 1), {}) ==
            "");
      CHECK(difference(activate(kind, x.to(device)).slice(0, 18, 19), expected.slice(0, 0, 1),
                       {}) == "");
    }
  }
}

inline void check_ordering_edges(Device device) {
  const Tensor a = Tensor::from({6, 1}, {NAN, INFINITY, -INFINITY, 0, -2, 1}).to(device);
  const Tensor b = a.flatten();
  const auto left = reference::Array::of(a);
  const auto right = reference::Array::of(b);
  for (const Arithmetic kind : {Arithmetic::maximum, Arithmetic::minimum, Arithmetic::power}) {
    CHECK(difference(calculate(kind, a, b), calculate(kind, left, right), {}) == "");
  }
  for (const Relation kind : {Relation::equal, Relation::less, Relation::less_or_equal}) {
    CHECK(difference(compare(kind, a, b), compare(kind, left, right), {}) == "");
  }
}

inline void check_integer_edges(Device device) {
  using Values = std::vector<int64_t>;
  for (const DType dtype : {DType::i32, DType::i64}) {
    const int64_t most = dtype == DType::i32 ? INT32_MAX : INT64_MAX;
    const int64_t least = -most - 1;
    const auto of = [&](const Values& values) { return integers(values, device).to(dtype); };
    CHECK(integers_of(of({7, -7, 7, least}) / of({-2, 2, 0, -1})) == Values{-3, -3, 0, least});
    CHECK(integers_of(of({most, most - 2}) + of({1})) == Values{least, most - 1});
    CHECK(integers_of(of({least}) - of({1})) == Values{most});
    CHECK(integers_of(of({most}) * of({2})) == Values{-2});
    CHECK(integers_of(cumsum(of({most - 1, 1, 1}), 0)) == Values{most - 1, most, least});
    const Tensor less = compare(Relation::less, of({most - 1, most}), of({most}));
    CHECK(integers_of(less) == Values{1, 0});
    CHECK(integers_of(where(less, of({most - 1}), of({least + 1}))) == Values{most - 1, least + 1});
    CHECK(integers_of(gather(of({1, most - 1}), of({-1}), 0)) == Values{most - 1});
    CHECK(integers_of(pad(of({most - 1}), {1}, {0}, -1)) == Values{-1, most - 1});
    CHECK((of({1}) + of({1})).dtype() == dtype);
  }
}

/// Each value is in a long row, for the vector loop and its rest, and in a strided one.
inline void check_cast_edges(Device device) {
  using Values = std::vector<int64_t>;
  const auto converted = [&](const Tensor& x, const auto& convert) {
    const Tensor rows = x.to(device).reshape({-1, 1}).expand({x.elements(), 37}).contiguous();
    const Tensor result = convert(rows);
    Values first = integers_of(result.select(1, 0));
    CHECK(integers_of(result.select(1, 36)) == first);
    CHECK(integers_of(convert(rows.select(1, 5))) == first);
    return first;
  };
  const auto cast = [&](const Tensor& x, DType dtype) {
    return converted(x, [&](const Tensor& part) { return part.to(dtype); });
  };
  const auto wrap = [&](const Tensor& x, DType dtype) {
    return converted(x, [&](const Tensor& part) {
      return detail::with_layout(part, detail::row_major(part.rank()), dtype, Where::current());
    });
  };
  const Tensor reals =
      Tensor::from({8}, {-1.9F, 127.9F, 128, 255.9F, 0x1p31F, 0x1p63F, -INFINITY, NAN});
  CHECK(cast(reals, DType::i8) == Values{-1, 127, 127, 127, 127, 127, -128, 0});
  CHECK(cast(reals, DType::u8) == Values{0, 127, 128, 255, 255, 255, 0, 0});
  CHECK(cast(reals, DType::i32) == Values{-1, 127, 128, 255, INT32_MAX, INT32_MAX, INT32_MIN, 0});
  CHECK(cast(reals, DType::i64) == Values{-1, 127, 128, 255, 1LL << 31, INT64_MAX, INT64_MIN, 0});
  const Tensor wide = integers({(1LL << 32) + 5, -1, 256, 200});
  CHECK(wrap(wide, DType::i32) == Values{5, -1, 256, 200});
  CHECK(wrap(wide, DType::i8) == Values{5, -1, 0, -56});
  CHECK(wrap(wide, DType::u8) == Values{5, 255, 0, 200});
  CHECK(cast(wide, DType::i32) == Values{INT32_MAX, -1, 256, 200});
  CHECK(cast(wide, DType::i8) == Values{127, -1, 127, 127});
  CHECK(cast(wide, DType::u8) == Values{255, 0, 255, 200});
  CHECK(cast(wide, DType::boolean) == Values{1, 1, 1, 1});
  CHECK(cast(wide.to(DType::i8), DType::f16) == Values{127, -1, 127, 127});
  CHECK(cast(wide.to(DType::u8), DType::bf16) == Values{255, 0, 255, 200});

  const auto of = [&](const Values& values, DType dtype) {
    return integers(values, device).to(dtype);
  };
  CHECK(integers_of(of({255, 7}, DType::u8) / of({255, 255}, DType::u8)) == Values{1, 0});
  CHECK(integers_of(of({127, -128}, DType::i8) + of({1, -1}, DType::i8)) == Values{-128, 127});
}

inline void check_topk_edges(Device device) {
  using Values = std::vector<int64_t>;
  const Tensor x = Tensor::from({7}, {2, NAN, -INFINITY, 2, INFINITY, NAN, 0}).to(device);
  CHECK(integers_of(topk(x, 7).indices) == Values{1, 5, 4, 0, 3, 6, 2});
  CHECK(integers_of(topk(x, 6, {.largest = false}).indices) == Values{2, 6, 0, 3, 4, 1});
  const Tensor close = integers({INT64_MAX - 1, INT64_MAX, INT64_MIN}, device);
  CHECK(integers_of(topk(close, 2).values) == Values{INT64_MAX, INT64_MAX - 1});
}

/// With equal scores, a query gives the mean of the values that its mask lets through.
inline void check_mask_edges(Device device, Tolerance tolerance) {
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  const Tensor zeros = Tensor::zeros({1, 1, 3, 8}).to(device);
  const Tensor v = Tensor::from({1, 1, 3, 1}, {1, 2, 6}).to(device).expand(zeros.shape());
  const auto miss = [&](const Tensor& mask, bool zeros_if_all_masked, std::vector<double> values) {
    reference::Array expected(Shape{3});
    expected.values = std::move(values);
    const Tensor y = attend({zeros, zeros, v, mask}, {.zeros_if_all_masked = zeros_if_all_masked});
    return difference(y.select(3, 7).flatten(), expected, tolerance);
  };
  const Tensor keep = Tensor::from({3, 3}, {1, 1, 0, 0, 0, 0, 0, 0, 1}).to(device);
  const Tensor kept = keep.to(DType::boolean);
  CHECK(miss(where(kept, 0.0F, -INFINITY), false, {1.5, NAN, 6}) == "");
  CHECK(miss(where(kept, 0.0F, -INFINITY), true, {1.5, 0, 6}) == "");
  CHECK(miss(where(kept, 0.0F, kLowest), true, {1.5, 3, 6}) == "");
  CHECK(miss((1.0F - keep) * kLowest, false, {1.5, 3, 6}) == "");
  for (int place = 0; place < 3; ++place) {
    const Tensor mask = Tensor::full({3}, -INFINITY);
    mask.data()[place] = NAN;
    CHECK(miss(mask.to(device), true, {NAN, NAN, NAN}) == "");
  }
}

}  // namespace tenscope::testing
