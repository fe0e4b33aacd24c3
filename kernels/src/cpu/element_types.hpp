// From a `DType` to a C++ type, for kernels that are written once for several.
#pragma once

#include <cstdint>

#include "tenscope/shape.hpp"

namespace tenscope::detail::cpu {

/// `use(T{})`, for the unsigned integer that is as wide as an element. It serves to move them.
template <class Use>
auto with_bits_of(DType dtype, Use use) {
  const int64_t bytes = size_in_bytes(dtype);
  if (bytes == 1) return use(uint8_t{});
  if (bytes == 2) return use(uint16_t{});
  return bytes == 4 ? use(uint32_t{}) : use(uint64_t{});
}

/// `use(T{})`, for the type of an element that is not floating. A boolean is a byte.
template <class Use>
auto with_integer_of(DType dtype, Use use) {
  if (dtype == DType::boolean) return use(uint8_t{});
  return dtype == DType::i32 ? use(int32_t{}) : use(int64_t{});
}

/// The same, for f32 as well.
template <class Use>
auto with_number_of(DType dtype, Use use) {
  return dtype == DType::f32 ? use(float{}) : with_integer_of(dtype, use);
}

}  // namespace tenscope::detail::cpu
