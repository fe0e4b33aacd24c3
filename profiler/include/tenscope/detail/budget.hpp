// How results stand against a budget.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "tenscope/report.hpp"

namespace tenscope::detail {

/// Throws `InvalidInput` unless the limits are positive and the percentile is between 0 and 100.
void check_budget(const Budget& budget);

/// The latency at the budget's percentile, with host copies and, under load, queueing. Empty if
/// there are no samples.
std::optional<double> budgeted_latency_ms(const Result& result, const Budget& budget);
/// The larger of the peak and the bytes reserved.
std::optional<int64_t> budgeted_bytes(const Result& result);

/// In points: of top-1 against fp32 or, without labels, of agreement. Empty if it is not known.
std::optional<double> accuracy_loss(const Result& result);
bool fits_accuracy(const Result& result, const Budget& budget);

enum class Verdict : uint8_t { within, over, undecided };

/// Whether the samples show with 95% confidence that the percentile is within the budget's latency
/// or over it. Sample on while it is undecided. Waits in a queue are not independent samples, so
/// under load the prediction for a long run must agree.
Verdict latency_verdict(const Result& result, const Budget& budget);

/// The results that are undecided, fit the memory, and have more throughput than any of their
/// model's that is proven. Each model's most promising comes first.
std::vector<size_t> contenders(const Report& report, const Budget& budget);

/// Gives the flags and options this budget in place of any that they have. A limit on the accuracy
/// loss that they have stays, since it decided which layers run in int8.
void set_budget(Reproduction& reproduction, Budget budget);

/// Starts the reason why a sweep skipped a configuration that cannot fit.
inline constexpr std::string_view kPrunedLead = "a smaller size is over the ";

/// Whether the results call for a verdict though no budget was given: they were run under load, or
/// are of several models that have real weights or a score.
bool calls_for_verdict(std::span<const Result> results);

}  // namespace tenscope::detail
