// The least time that work can take under a device's ceilings.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tenscope/result.hpp"

namespace tenscope::detail {

/// One call of an op or scope.
struct Call {
  double executed_flops = 0;
  double bytes = 0;
  double time_ms = 0;
};

struct Placement {
  std::optional<std::string> bound;
  std::optional<double> roof_percent;
};

/// As much as fits is taken to sit in each cache, so no order of access can be quicker.
double least_memory_ms(double bytes, const Ceilings& ceilings);

/// Without ceilings, only a call that is all overhead gets a bound.
Placement place(const Call& call, const Result& result);

/// Sets each op's intensity, share of its roof, and bound.
void apply_roofline(Result& result);

inline bool on_gpu(const Result& result) { return result.device.starts_with("cuda"); }

}  // namespace tenscope::detail
