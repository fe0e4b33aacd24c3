// The least time that work can take under a device's ceilings.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "tenscope/result.hpp"

namespace tenscope::detail {

/// Clock speeds wander by about this much between a probe and a run.
inline constexpr double kCeilingTolerance = 1.05;

/// One call of an op or scope.
struct Call {
  double executed_flops = 0;
  double bytes = 0;
  double time_ms = 0;
  /// Each is empty if it is not known.
  std::optional<std::string> precision;
  std::span<const OperandStats> operands;
};

Call call_of(const OpStats& op, const Result& result);

struct Placement {
  std::optional<std::string> bound;
  std::optional<double> roof_percent;
  /// No ceiling allows so short a time, so the ceilings or the call's cost are wrong.
  bool above_roof = false;
};

/// As much as fits is taken to sit in each cache, so no order of access can be quicker.
double least_memory_ms(double bytes, const Ceilings& ceilings);

/// A bound is given only if it holds wherever the operands may be, and whatever the precision may
/// be. Without ceilings, only a call that is all overhead gets one.
Placement place(const Call& call, const Result& result);

/// Sets each op's intensity, share of its roof and bound, and its operands' levels.
void apply_roofline(Result& result);

inline bool on_gpu(const Result& result) { return result.device.starts_with("cuda"); }

}  // namespace tenscope::detail
