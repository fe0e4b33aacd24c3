#include "analysis/roofline.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/groups.hpp"
#include "tenscope/detail/contention.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

// A call this short, and far below its roofs, is paying to be started.
constexpr double kShortCpuCallMs = 0.002;
constexpr double kShortGpuCallMs = 0.010;
// Shares of a call's time. At `kNearRoof` a roof binds, whatever is unknown about the other.
constexpr double kFarBelowRoof = 0.25;
constexpr double kNearRoof = 0.75;
/// A call that beats its operands' levels by more than this found them somewhere nearer.
constexpr double kLevelTolerance = 1.25;
/// Caches are not quite LRU, and others use the last one too. So data is sure to be there only
/// within this share of the size.
constexpr double kSureCacheShare = 0.5;

/// A cache, or main memory.
struct MemoryLevel {
  std::string name;
  double size_bytes = 0;
  /// Bytes read plus as many written.
  double update_rate = 0;
  std::optional<double> read_rate;

  /// A write fetches the line too. Without a read rate, reading is between the two speeds.
  double ms(const OperandStats& operand, bool slowest) const {
    const double rate = operand.use == "write"
                            ? update_rate / 2
                            : read_rate.value_or(update_rate / (slowest ? 2 : 1));
    return 1000 * static_cast<double>(operand.bytes) / rate;
  }
};

/// Nearest first. A disturbed probe can only read low, and no cache is slower than what is behind.
std::vector<MemoryLevel> levels_of(const Ceilings& ceilings) {
  const auto positive = [](std::optional<double> rate) { return rate > 0 ? rate : std::nullopt; };
  auto caches = ceilings.caches;
  std::ranges::stable_sort(caches, std::greater{}, &CacheCeiling::level);
  std::vector<MemoryLevel> levels = {
      {"memory", HUGE_VAL, ceilings.bytes_per_second, positive(ceilings.read_bytes_per_second)}};
  for (const CacheCeiling& cache : caches) {
    if (cache.size_bytes <= 0) continue;
    levels.push_back({"L" + std::to_string(cache.level), static_cast<double>(cache.size_bytes),
                      std::max(levels.back().update_rate, cache.bytes_per_second),
                      std::max(levels.back().read_rate, positive(cache.read_bytes_per_second))});
  }
  std::ranges::reverse(levels);
  return levels;
}

const MemoryLevel& level_holding(const OperandStats& operand, double share_of_size,
                                 const std::vector<MemoryLevel>& levels) {
  return *std::ranges::find_if(levels, [&](const MemoryLevel& level) {
    return static_cast<double>(operand.reuse_bytes) <= level.size_bytes * share_of_size;
  });
}

/// What is known of the time that one roof allows.
struct RoofTime {
  double least_ms = 0, most_ms = 0;
};

RoofTime compute_time(const Call& call, const Result& result) {
  if (!(call.executed_flops > 0)) return {};
  const Ceilings& ceilings = *result.ceilings;
  const std::string own = result.precision.empty() ? "fp32" : result.precision;
  // A run in a lower precision has steps in fp32, so a step that does not say may be in any.
  const bool any = !call.precision && own != "fp32";
  const std::string& precision = call.precision ? *call.precision : own;
  std::vector<double> rates;
  if (precision == own) rates.push_back(ceilings.gflops);
  for (const PrecisionCeiling& other : ceilings.other_precisions) {
    if (other.gflops > 0 && other.precision != own && (any || other.precision == precision)) {
      rates.push_back(other.gflops);
    }
  }
  if (rates.empty()) return {0, HUGE_VAL};
  const auto [slowest, fastest] = std::ranges::minmax(rates);
  return {call.executed_flops / (fastest * 1e6), call.executed_flops / (slowest * 1e6)};
}

RoofTime memory_time(const Call& call, const Result& result) {
  const auto levels = levels_of(*result.ceilings);
  RoofTime time;
  for (const OperandStats& operand : call.operands) {
    time.least_ms += level_holding(operand, 1, levels).ms(operand, false);
    time.most_ms += level_holding(operand, kSureCacheShare, levels).ms(operand, true);
  }
  if (!call.operands.empty() && time.least_ms <= kLevelTolerance * call.time_ms) return time;
  const double slowest_rate = result.ceilings->bytes_per_second / (on_gpu(result) ? 1 : 2);
  return {least_memory_ms(call.bytes, *result.ceilings), 1000 * call.bytes / slowest_rate};
}

std::optional<std::string> bound_of(RoofTime compute, RoofTime memory, double time_ms) {
  if (std::max(compute.most_ms, memory.most_ms) < kFarBelowRoof * time_ms) return "neither";
  const bool computes = compute.least_ms >= memory.least_ms;
  const double roof_ms = computes ? compute.least_ms : memory.least_ms;
  const double other_ms = computes ? memory.most_ms : compute.most_ms;
  if (roof_ms < std::clamp(other_ms, kFarBelowRoof * time_ms, kNearRoof * time_ms)) return {};
  return computes ? "compute" : "memory";
}

bool has_roofs(const Result& result) {
  const auto& ceilings = result.ceilings;
  return ceilings && ceilings->gflops > 0 && ceilings->bytes_per_second > 0 &&
         !is_contended(*ceilings);
}

}  // namespace

Call call_of(const OpStats& op, const Result& result) {
  return {static_cast<double>(op.executed_flops), static_cast<double>(op.bytes),
          ms_per_call(op, result), op.precision, op.operands};
}

double least_memory_ms(double bytes, const Ceilings& ceilings) {
  double seconds = 0;
  for (const MemoryLevel& level : levels_of(ceilings)) {
    const double held = std::min(bytes, level.size_bytes);
    seconds += held / std::max(level.update_rate, level.read_rate.value_or(0));
    bytes -= held;
  }
  return 1000 * seconds;
}

Placement place(const Call& call, const Result& result) {
  if (is_contended(result)) return {};
  Placement placement;
  double share = 0;
  if (has_roofs(result) && call.time_ms > 0 && call.executed_flops + call.bytes > 0) {
    const RoofTime compute = compute_time(call, result);
    if (std::max(compute.least_ms, least_memory_ms(call.bytes, *result.ceilings)) >
        kCeilingTolerance * call.time_ms) {
      return {.above_roof = true};
    }
    const RoofTime memory = memory_time(call, result);
    share = std::min(1.0, std::max(compute.least_ms, memory.least_ms) / call.time_ms);
    placement.bound = bound_of(compute, memory, call.time_ms);
    if (placement.bound) placement.roof_percent = 100 * share;
  }
  const bool is_short = call.time_ms < (on_gpu(result) ? kShortGpuCallMs : kShortCpuCallMs);
  if (is_short && share < kFarBelowRoof) placement.bound = "overhead";
  return placement;
}

void apply_roofline(Result& result) {
  const auto levels = levels_of(result.ceilings.value_or(Ceilings{}));
  for (OpStats& op : result.ops) {
    const Call call = call_of(op, result);
    const Placement placement = place(call, result);
    op.bound = placement.bound;
    op.roof_percent = placement.roof_percent;
    op.intensity = op.bytes > 0 ? std::optional(call.executed_flops / call.bytes) : std::nullopt;
    for (OperandStats& operand : op.operands) {
      operand.level.reset();
      if (levels.size() > 1) operand.level = level_holding(operand, 1, levels).name;
    }
  }
}

}  // namespace tenscope::detail
