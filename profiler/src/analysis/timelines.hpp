// From a session's raw events and samples to what a report holds of them.
#pragma once

#include "tenscope/detail/snapshot.hpp"

namespace tenscope::detail {

Timelines timelines_of(const Snapshot& snapshot, int32_t device);
Utilization utilization_of(const std::vector<Sample>& samples);
std::optional<double> cpu_percent_between(const Sample& from, const Sample& to);

}  // namespace tenscope::detail
