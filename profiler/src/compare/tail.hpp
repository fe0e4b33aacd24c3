// How a configuration's p99 changed.
#pragma once

#include "compare/op_changes.hpp"

namespace tenscope::detail {

/// Sets the p99 of each side, whether it was overloaded, and the interval if the samples allow one.
/// `same_runs` says that both sides are the same measurements.
void compare_tails(Change& change, Runs before, Runs after, bool same_runs);

}  // namespace tenscope::detail
