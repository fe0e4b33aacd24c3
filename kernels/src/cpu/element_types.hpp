// From a `DType` to a C++ type, for kernels that are written once for several.
#pragma once

#include <stdexcept>

#include "tenscope/detail/dtype.hpp"

namespace tenscope::detail::cpu {

template <size_t kBytes>
struct UnsignedOfSize;
template <>
struct UnsignedOfSize<1> : std::type_identity<uint8_t> {};
template <>
struct UnsignedOfSize<2> : std::type_identity<uint16_t> {};
template <>
struct UnsignedOfSize<4> : std::type_identity<uint32_t> {};
template <>
struct UnsignedOfSize<8> : std::type_identity<uint64_t> {};

/// `use(T{})`, for the unsigned integer that is as wide as an element. It serves to move them.
template <class Use>
auto with_bits_of(DType dtype, Use use) {
  return visit_dtype(dtype, [&]<class T>(ElementType<T>) {
    return use(typename UnsignedOfSize<sizeof(T)>::type{});
  });
}

/// `use(T{})`, for a type that the CPU computes in. A boolean is a byte.
template <class Use>
auto with_number_of(DType dtype, Use use) {
  return visit_dtype(dtype, [&]<class T>(ElementType<T>) -> decltype(use(int32_t{})) {
    if constexpr (std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>) {
      throw std::logic_error("a kernel was built for a type that its algorithm does not accept");
    } else {
      return use(std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>{});
    }
  });
}

}  // namespace tenscope::detail::cpu
