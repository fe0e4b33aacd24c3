// Whether other work on the machine leaves two sides' timings comparable.
#pragma once

#include "compare/op_changes.hpp"

namespace tenscope::detail {

/// Sets the change's contention, and its `reason` if the timings cannot be compared.
void check_disturbance(Change& change, Runs before, Runs after);

}  // namespace tenscope::detail
