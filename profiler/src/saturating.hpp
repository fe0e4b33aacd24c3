// Sums of figures that may come from a saved report, and so may be of any size.
#pragma once

#include <cstdint>

namespace tenscope::detail {

inline int64_t saturating_sum(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (!__builtin_add_overflow(a, b, &sum)) return sum;
  return a < 0 ? INT64_MIN : INT64_MAX;
}

}  // namespace tenscope::detail
