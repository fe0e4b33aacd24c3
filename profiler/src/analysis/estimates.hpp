// What a change that the sweep did not try would save, worked out op by op from one result.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tenscope/report.hpp"

namespace tenscope::detail {

struct Estimate {
  std::string choice;   ///< the setting's new value, in words
  double saved_ms = 0;  ///< of a traced run, for the same number of samples
  std::optional<int64_t> saved_bytes;
  std::string evidence;
  int64_t batch_factor = 1;
  /// The most that the weights could grow by.
  int64_t weights_factor = 1;
};

/// Each is empty if the change does not apply. The result must have been traced.
std::optional<Estimate> estimate_larger_batch(const Result& result, const Machine& machine);
std::optional<Estimate> estimate_more_threads(const Result& result, const Machine& machine);
std::optional<Estimate> estimate_lower_precision(const Result& result, const Machine& machine);
std::optional<Estimate> estimate_planning(const Result& result, const Machine& machine);
std::optional<Estimate> estimate_tuned_kernels(const Result& result, const Machine& machine);
std::optional<Estimate> estimate_tuning(const Result& result, const Machine& machine);

}  // namespace tenscope::detail
