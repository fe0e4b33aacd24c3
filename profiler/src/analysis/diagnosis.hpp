// The parts of `analyze`. Each expects the roofline to have been applied.
#pragma once

#include <vector>

#include "tenscope/analysis.hpp"

namespace tenscope::detail {

/// The primary one first.
std::vector<Bottleneck> find_bottlenecks(const Result& result);

/// A GPU's events charge the gaps between launches to the ops, so only this shows them.
std::optional<Bottleneck> waiting_for_host(const Result& result);

std::vector<Finding> find_outliers(const Result& result, const Thresholds& thresholds);

/// `result` is one of the report's. The largest gain comes first.
std::vector<Suggestion> suggest(const Result& result, const Report& report);

/// The time of a run that ops and scopes account for.
double attributed_ms(const Result& result);

int64_t leaked_bytes(const Result& result);

}  // namespace tenscope::detail
