// Integer arithmetic as `ArithmeticOp` defines it: every result exists.
#pragma once

#include <type_traits>

#include "anywhere.hpp"
#include "tenscope/detail/ops/elementwise.hpp"

namespace tenscope::detail {

template <class T>
TENSCOPE_ANYWHERE T integer_arithmetic(Arithmetic kind, T a, T b) {
  using Bits = std::make_unsigned_t<T>;
  const auto left = static_cast<Bits>(a);
  const auto right = static_cast<Bits>(b);
  switch (kind) {
    case Arithmetic::add:
      return static_cast<T>(left + right);
    case Arithmetic::subtract:
      return static_cast<T>(left - right);
    case Arithmetic::multiply:
      return static_cast<T>(left * right);
    case Arithmetic::divide:
      // The lowest integer over -1 would trap.
      if (std::is_signed_v<T> && b == static_cast<T>(-1)) return static_cast<T>(0 - left);
      return b == 0 ? 0 : static_cast<T>(a / b);
    case Arithmetic::maximum:
      return a > b ? a : b;
    case Arithmetic::minimum:
      return a < b ? a : b;
    case Arithmetic::power:  // which the op refuses for integers
      break;
  }
  return 0;
}

}  // namespace tenscope::detail
