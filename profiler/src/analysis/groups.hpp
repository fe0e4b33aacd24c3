// A result's ops, summed by kind and by layer.
#pragma once

#include <algorithm>
#include <vector>

#include "analysis/settings.hpp"
#include "tenscope/result.hpp"

namespace tenscope::detail {

/// What figures are divided by to be per run. A session that marked no runs is one.
inline int64_t run_count(const Result& result) {
  return result.traced ? std::max<int64_t>(1, result.traced->runs) : 1;
}

inline double calls_per_run(const OpStats& op, const Result& result) {
  return static_cast<double>(op.calls) / static_cast<double>(run_count(result));
}

/// The median, since one disturbed run in a few moves the mean. A session accounts for all the
/// time that it saw, so it keeps to the mean.
inline double ms_per_call(const OpStats& op, const Result& result) {
  return is_session(result) ? op.time_ms.mean : op.time_ms.p50.value_or(op.time_ms.mean);
}

inline double ms_per_run(const OpStats& op, const Result& result) {
  return ms_per_call(op, result) * calls_per_run(op, result);
}

/// The sum of all ops.
GroupStats all_ops(const Result& result);

/// Slowest first.
std::vector<GroupStats> kind_table(const Result& result);

/// `merged` takes "blocks.0.mlp" and "blocks.1.mlp" together, as "blocks.*.mlp".
enum class Repeats : uint8_t { apart, merged };

/// In the order of a walk through the tree, siblings in the order that they first ran.
std::vector<GroupStats> layer_table(const Result& result, Repeats repeats = Repeats::apart);

/// The blocks alive at the peak, largest first, with the weights taken together.
std::vector<BlockGroup> peak_with_weights_merged(const MemoryProfile& memory);

}  // namespace tenscope::detail
