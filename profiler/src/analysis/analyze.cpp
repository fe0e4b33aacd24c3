#include <fmt/core.h>

#include <algorithm>

#include "analysis/diagnosis.hpp"
#include "analysis/groups.hpp"
#include "analysis/roofline.hpp"
#include "analysis/timelines.hpp"
#include "tenscope/detail/budget.hpp"
#include "tenscope/detail/snapshot.hpp"
#include "units.hpp"

namespace tenscope {
namespace {

using detail::DeviceMemory;
using detail::Snapshot;

Result empty_session(const std::string& name, int32_t device) {
  return {.model = name,
          .device = device < 0 ? "cpu" : fmt::format("cuda:{}", device),
          .mode = "session"};
}

Result whole_session(const std::string& name, const Snapshot& snapshot, int32_t device) {
  Result result = empty_session(name, device);
  detail::fill_profile(result, snapshot, device);
  result.flops = detail::all_ops(result).flops;
  result.macs = result.flops / 2;
  detail::fill_latency(result, snapshot.run_ms);
  result.samples_per_second.reset();  // a session does not know how many samples a run takes
  if (snapshot.runs > std::ssize(snapshot.run_ms)) {
    result.warnings.push_back(fmt::format(
        "Latency figures are those of a random {} of the {} runs.",
        detail::format_count(std::ssize(snapshot.run_ms)), detail::format_count(snapshot.runs)));
  }
  return result;
}

}  // namespace

void analyze(Report& report, const Thresholds& thresholds) {
  for (Result& result : report.results) {
    if (result.omitted.ops > 0) continue;
    detail::apply_roofline(result);
    result.bottlenecks = detail::find_bottlenecks(result);
    result.findings = detail::find_outliers(result, thresholds);
    result.suggestions = detail::suggest(result, report);
    detail::add_self_checks(result, report.build);
  }
}

void apply_budget(Report& report, const Budget& budget) {
  report.recommendation = recommend(report, budget);
  for (Result& result : report.results) {
    result.suggestions = detail::suggest(result, report);
    if (result.reproduction) detail::set_budget(*result.reproduction, budget);
  }
}

Report Profiler::report() const {
  const Snapshot snapshot = detail::snapshot(*this);
  // A GPU comes before the host, since that is where the ops ran.
  const auto main = std::ranges::max_element(snapshot.memory, {}, [](const DeviceMemory& memory) {
    return std::pair(memory.device >= 0, memory.bytes.peak);
  });
  const int32_t main_device = main != snapshot.memory.end() ? main->device : -1;

  Report report = detail::new_report();
  report.results.push_back(whole_session(config().name, snapshot, main_device));
  for (const DeviceMemory& memory : snapshot.memory) {
    if (memory.device == main_device) continue;
    Result& result = report.results.emplace_back(empty_session(config().name, memory.device));
    result.memory_bytes = memory.bytes;
    result.memory = memory.profile;
    const Timelines timelines = detail::timelines_of(snapshot, memory.device);
    result.timelines = {timelines.live_bytes, timelines.reserved_bytes};
  }
  analyze(report);
  return report;
}

}  // namespace tenscope
