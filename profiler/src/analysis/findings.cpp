// Figures that pass a threshold.
#include <fmt/core.h>

#include <algorithm>

#include "analysis/diagnosis.hpp"
#include "analysis/groups.hpp"
#include "report/text_parts.hpp"
#include "saturating.hpp"
#include "tenscope/detail/contention.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

using Findings = std::vector<Finding>;

/// Among a few parts one has to be large, which is no finding.
bool stands_out(double percent, double threshold, size_t parts) {
  return percent > threshold && percent > 150 / static_cast<double>(parts);
}

template <class Part>
std::string with_place(const std::string& name, const Part& part) {
  return part.file.empty() ? name : fmt::format("{} ({})", name, short_place(part.file, part.line));
}

void find_slow_parts(Findings& findings, const Result& result, double threshold) {
  const double whole_ms = attributed_ms(result);
  const auto check = [&](const auto& part, double ms) {
    const double percent = percent_of(ms, whole_ms);
    if (!stands_out(percent, threshold, result.ops.size() + result.scopes.size())) return;
    findings.push_back({"slow_op", part.name, percent, threshold,
                        fmt::format("{} takes {:.0f}% of the time: {}.",
                                    with_place(part.name, part), percent, format_time(ms))});
  };
  for (const OpStats& op : result.ops) check(op, ms_per_run(op, result));
  for (const ScopeStats& scope : result.scopes) {
    check(scope, scope.self_ms / static_cast<double>(run_count(result)));
  }
}

void find_many_calls(Findings& findings, const Result& result, int64_t threshold) {
  const auto check = [&](const auto& part) {
    const int64_t calls = part.calls / run_count(result);
    if (calls <= threshold) return;
    const std::string each =
        is_contended(result) ? "" : ", for " + format_time(part.time_ms.mean) + " each";
    findings.push_back(
        {"many_calls", part.name, static_cast<double>(calls), static_cast<double>(threshold),
         fmt::format("{} is called {} times{}.", part.name, format_count(calls), each)});
  };
  std::ranges::for_each(result.kinds, check);
  std::ranges::for_each(result.scopes, check);
}

void find_slow_matrix_ops(Findings& findings, const Result& result, double threshold) {
  for (const OpStats& op : result.ops) {
    const double gflops = gflops_of(op.flops, ms_per_call(op, result));
    if (op.flops <= 0 || op.percent < 1 || !(gflops < threshold)) continue;
    findings.push_back({"slow_matrix_op", op.name, gflops, threshold,
                        fmt::format("{} reaches only {} GFLOP/s.", with_place(op.name, op),
                                    format_number(gflops))});
  }
}

void find_large_allocations(Findings& findings, const Result& result, double threshold) {
  const auto groups = peak_with_weights_merged(*result.memory);
  for (const BlockGroup& group : groups) {
    const double percent = percent_of(group.bytes, result.memory_bytes->peak);
    if (group.use == "weights" || !stands_out(percent, threshold, groups.size())) continue;
    findings.push_back(
        {"large_allocation", group.origin, percent, threshold,
         fmt::format("{} holds {:.0f}% of the peak: {}.", with_place(group.origin, group), percent,
                     format_bytes(group.bytes))});
  }
}

void find_leaks(Findings& findings, const Result& result, double threshold) {
  const double percent = percent_of(leaked_bytes(result), result.memory_bytes->peak);
  if (percent <= threshold || result.memory->leaks.empty()) return;
  const BlockGroup& largest = result.memory->leaks.front();
  findings.push_back(
      {"leak", largest.origin, percent, threshold,
       fmt::format("{} was not freed, {:.0f}% of the peak; {} of it is from {}.",
                   format_bytes(leaked_bytes(result)), percent, format_bytes(largest.bytes),
                   with_place(largest.origin, largest))});
}

}  // namespace

int64_t leaked_bytes(const Result& result) {
  int64_t bytes = 0;
  if (!result.memory) return bytes;
  for (const BlockGroup& group : result.memory->leaks) {
    bytes = saturating_sum(bytes, group.bytes);
  }
  return bytes;
}

std::vector<Finding> find_outliers(const Result& result, const Thresholds& thresholds) {
  Findings findings;
  const bool timed = !is_contended(result);
  if (timed) find_slow_parts(findings, result, thresholds.op_percent);
  find_many_calls(findings, result, thresholds.calls);
  if (timed) find_slow_matrix_ops(findings, result, thresholds.matrix_gflops);
  if (result.memory && result.memory_bytes) {
    find_large_allocations(findings, result, thresholds.allocation_percent);
    find_leaks(findings, result, thresholds.leak_percent);
  }
  return findings;
}

}  // namespace tenscope::detail
