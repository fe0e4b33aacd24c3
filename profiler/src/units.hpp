#pragma once

#include <cstdint>
#include <string>

#include "tenscope/detail/text.hpp"

namespace tenscope::detail {

constexpr double kNsPerMs = 1e6;

inline double to_ms(int64_t ns) { return static_cast<double>(ns) / kNsPerMs; }

/// Zero if there is no whole.
template <class Part, class Whole>
double percent_of(Part part, Whole whole) {
  return whole > 0 ? 100 * static_cast<double>(part) / static_cast<double>(whole) : 0;
}

inline double gflops_of(int64_t flops, double time_ms) {
  return time_ms > 0 ? static_cast<double>(flops) / (time_ms * 1e6) : 0;
}

/// Three or more significant digits and no exponent: "0.0123", "41.2", "1234".
std::string format_number(double value);
/// "41.2 ms", in the unit from ns to s that suits.
std::string format_time(double time_ms);
/// "11,689,512"
std::string format_count(int64_t count);

}  // namespace tenscope::detail
