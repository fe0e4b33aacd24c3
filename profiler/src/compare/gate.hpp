// Whether a comparison passes the thresholds that it was given.
#pragma once

#include "tenscope/compare.hpp"

namespace tenscope::detail {

/// Throws `InvalidInput` for one that is negative.
void check_thresholds(const CompareOptions& options);

/// Sets `gate` and `reasons`.
void apply_gate(Comparison& comparison, const CompareOptions& options);

}  // namespace tenscope::detail
