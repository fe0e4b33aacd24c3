// The parts of `analyze`. Each expects the roofline to have been applied.
#pragma once

#include <vector>

#include "tenscope/analysis.hpp"

namespace tenscope::detail {

/// The primary one first.
std::vector<Bottleneck> find_bottlenecks(const Result& result);

/// "Most to gain: 1.20 ms in conv1/conv2d, ...", or empty.
std::string gains_text(const std::vector<Gain>& gains);

/// A GPU's events charge the gaps between launches to the ops, so only this shows them.
std::optional<Bottleneck> waiting_for_host(const Result& result);

std::vector<Finding> find_outliers(const Result& result, const Thresholds& thresholds);

/// `result` is one of the report's. The largest gain comes first.
std::vector<Suggestion> suggest(const Result& result, const Report& report);

/// The time of a run that ops and scopes account for.
double attributed_ms(const Result& result);

/// A traced run's time, with each op at its median. The result must have been traced.
double typical_run_ms(const Result& result);

int64_t leaked_bytes(const Result& result);

/// The share of the time per sample that `other` saves, if that is 5% or more and beyond the noise.
std::optional<double> clear_gain_percent(const Result& result, const Result& other);

/// Equal for warnings that differ only in their figures.
std::string sort_of_warning(std::string_view warning);
bool is_contention_warning(std::string_view warning);
/// Nearly every short run has too few samples for some percentile.
bool is_routine_warning(std::string_view warning);

/// The `when` of a bottleneck that lies mostly outside the model's ops.
inline constexpr std::string_view kBetweenOps = "between ops";

/// Whether its threads and callers each had a core, on the machine that measured it.
bool fits_the_cores(const Result& result, const Report& report);

}  // namespace tenscope::detail
