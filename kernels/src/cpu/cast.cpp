// One loop for each pair of types. None has a branch, so the compiler vectorises them, except
// between i64 and floats, for which baseline x86-64 has no instruction.
#include "cpu/cast.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include "tenscope/detail/dtype.hpp"

namespace tenscope::detail::cpu {
namespace {

// Rounds towards zero and saturates. NaN becomes 0.
template <class Integer>
Integer saturate(float value) {
  using Limits = std::numeric_limits<Integer>;
  // Both are exact as floats: a power of two or zero, and the first that is out of range.
  constexpr auto kLowest = static_cast<float>(Limits::min());
  constexpr float kBeyond = 2 * static_cast<float>(Integer{1} << (Limits::digits - 1));
  const bool too_low = value < kLowest;
  const bool too_high = value >= kBeyond;
  const bool fits = !too_low & (value < kBeyond);
  using Wide = std::conditional_t<sizeof(Integer) == 8, int64_t, int32_t>;
  const auto whole =
      static_cast<Wide>(std::bit_cast<float>(blend(fits, std::bit_cast<int32_t>(value), 0)));
  return static_cast<Integer>(whole | (-Wide{too_low} & Wide{Limits::min()}) |
                              (-Wide{too_high} & Wide{Limits::max()}));
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<From, To>) {
    return value;
  } else if constexpr (std::is_same_v<From, Half>) {
    return convert<To>(f16_to_float(value.bits));
  } else if constexpr (std::is_same_v<From, BFloat16>) {
    return convert<To>(bf16_to_float(value.bits));
  } else if constexpr (std::is_same_v<To, Half>) {
    return {float_to_f16(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return {float_to_bf16(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<From, float> && !std::is_same_v<To, bool>) {
    return saturate<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class From, class To>
void convert_row(const void* first_in, int64_t in_step, void* first_out, int64_t out_step,
                 int64_t count) {
  // As a byte, a boolean vectorises, and any value but zero counts as true.
  using Stored = std::conditional_t<std::is_same_v<From, bool>, uint8_t, From>;
  const auto* __restrict in = static_cast<const Stored*>(first_in);
  auto* __restrict out = static_cast<To*>(first_out);
  const auto at = [=](int64_t i) {
    if constexpr (std::is_same_v<From, bool>) {
      return convert<To>((in[i] + 255) >> 8);
    } else {
      return convert<To>(in[i]);
    }
  };
  if (in_step != 1 || out_step != 1) {
    for (int64_t i = 0; i < count; ++i) out[i * out_step] = at(i * in_step);
  } else if constexpr (std::is_same_v<From, To>) {
    std::memcpy(out, in, count * sizeof(To));
  } else {
    for (int64_t i = 0; i < count; ++i) out[i] = at(i);
  }
}

}  // namespace

CastRow cast_row(DType from, DType to) {
  return visit_dtype(from, [=]<class From>(ElementType<From>) {
    return visit_dtype(to,
                       []<class To>(ElementType<To>) -> CastRow { return convert_row<From, To>; });
  });
}

}  // namespace tenscope::detail::cpu
