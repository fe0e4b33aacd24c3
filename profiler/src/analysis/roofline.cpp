#include "analysis/roofline.hpp"

#include <algorithm>

#include "units.hpp"

namespace tenscope::detail {
namespace {

// A call this short and this far below its roof is paying to be started.
constexpr double kShortCpuCallMs = 0.002;
constexpr double kShortGpuCallMs = 0.010;
constexpr double kFarBelowRoofPercent = 25;

}  // namespace

double least_memory_ms(double bytes, const Ceilings& ceilings) {
  auto caches = ceilings.caches;
  std::erase_if(caches, [&](const CacheCeiling& cache) {
    return !(cache.bytes_per_second > ceilings.bytes_per_second && cache.size_bytes > 0);
  });
  std::ranges::sort(caches, std::greater{}, &CacheCeiling::bytes_per_second);
  double seconds = 0;
  for (const CacheCeiling& cache : caches) {
    const double held = std::min(bytes, static_cast<double>(cache.size_bytes));
    seconds += held / cache.bytes_per_second;
    bytes -= held;
  }
  return 1000 * (seconds + bytes / ceilings.bytes_per_second);
}

Placement place(const Call& call, const Result& result) {
  Placement placement;
  const auto& ceilings = result.ceilings;
  const bool has_roof = ceilings && ceilings->gflops > 0 && ceilings->bytes_per_second > 0;
  if (has_roof && call.time_ms > 0 && call.executed_flops + call.bytes > 0) {
    const double compute_ms = call.executed_flops / (ceilings->gflops * 1e6);
    const double memory_ms = least_memory_ms(call.bytes, *ceilings);
    placement = {compute_ms >= memory_ms ? "compute" : "memory",
                 percent_of(std::max(compute_ms, memory_ms), call.time_ms)};
  }
  const bool is_short = call.time_ms < (on_gpu(result) ? kShortGpuCallMs : kShortCpuCallMs);
  if (is_short && placement.roof_percent.value_or(0) < kFarBelowRoofPercent) {
    placement.bound = "overhead";
  }
  return placement;
}

void apply_roofline(Result& result) {
  for (OpStats& op : result.ops) {
    const Call call{static_cast<double>(op.executed_flops), static_cast<double>(op.bytes),
                    op.time_ms.mean};
    const Placement placement = place(call, result);
    op.bound = placement.bound;
    op.roof_percent = placement.roof_percent;
    op.intensity = op.bytes > 0 ? std::optional(call.executed_flops / call.bytes) : std::nullopt;
  }
}

}  // namespace tenscope::detail
