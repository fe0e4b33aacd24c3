// The table of element types, and the types that steps compute in.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

#include "tenscope/detail/half.hpp"
#include "tenscope/shape.hpp"

namespace tenscope::detail {

/// What a step computes in. For a matrix product that is the type of its factors.
enum class Precision : uint8_t { fp32, tf32, fp16, bf16, int8, int32, int64 };

/// As flags and reports spell it.
std::string_view name_of(Precision precision);

/// A row of the table. `T` is an element in memory.
template <class T>
struct ElementType {
  const char* name;
  Precision precision;
};

/// Calls `use` with the row of `dtype`, so that it is compiled for every type.
template <class Use>
constexpr auto visit_dtype(DType dtype, Use use) {
  switch (dtype) {
    case DType::f32:
      return use(ElementType<float>{"f32", Precision::fp32});
    case DType::f16:
      return use(ElementType<Half>{"f16", Precision::fp16});
    case DType::bf16:
      return use(ElementType<BFloat16>{"bf16", Precision::bf16});
    case DType::i32:
      return use(ElementType<int32_t>{"i32", Precision::int32});
    case DType::i64:
      return use(ElementType<int64_t>{"i64", Precision::int64});
    case DType::boolean:
      return use(ElementType<bool>{"bool", Precision::int8});
    case DType::i8:
      return use(ElementType<int8_t>{"i8", Precision::int8});
    case DType::u8:
      return use(ElementType<uint8_t>{"u8", Precision::int8});
  }
  __builtin_unreachable();
}

constexpr bool is_floating(DType dtype) {
  return visit_dtype(dtype, []<class T>(ElementType<T>) { return !std::is_integral_v<T>; });
}

constexpr bool is_integer(DType dtype) { return !is_floating(dtype) && dtype != DType::boolean; }

constexpr Precision precision_of(DType dtype) {
  return visit_dtype(dtype, [](auto type) { return type.precision; });
}

struct IntegerRange {
  int64_t least = 0, most = 0;
};

/// Of an integer type.
inline IntegerRange range_of(DType dtype) {
  return visit_dtype(dtype, []<class T>(ElementType<T>) -> IntegerRange {
    if constexpr (std::is_integral_v<T>)
      return {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
    return {};
  });
}

}  // namespace tenscope::detail
