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
    case Arithmetic::power: {
      // Only 1 and -1 have a whole inverse.
      if (b < 0 && a != 1 && a != static_cast<T>(-1)) return 0;
      uint64_t result = 1;
      for (uint64_t base = left, rest = right; rest != 0; rest /= 2, base *= base) {
        if (rest % 2 != 0) result *= base;
      }
      return static_cast<T>(result);
    }
    case Arithmetic::remainder:
      return b == 0 || (std::is_signed_v<T> && b == static_cast<T>(-1)) ? 0 : static_cast<T>(a % b);
    case Arithmetic::leaky_relu:
      return a < 0 ? static_cast<T>(left * right) : a;
    case Arithmetic::bit_and:
      return static_cast<T>(left & right);
    case Arithmetic::bit_or:
      return static_cast<T>(left | right);
    case Arithmetic::bit_xor:
      return static_cast<T>(left ^ right);
    case Arithmetic::shift_left:
      return right < 8 * sizeof(T) ? static_cast<T>(left << right) : 0;
    case Arithmetic::shift_right:
      return static_cast<T>(right < 8 * sizeof(T) ? a >> right : a < 0 ? -1 : 0);
    case Arithmetic::elu:  // which the op refuses for integers
      break;
  }
  return 0;
}

}  // namespace tenscope::detail
