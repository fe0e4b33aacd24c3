// Whether other work on the machine leaves two sides' timings comparable.
#pragma once

#include <vector>

#include "compare/op_changes.hpp"

namespace tenscope::detail {

/// Sets the change's contention, and its `reason` if the timings cannot be compared.
void check_disturbance(Change& change, Runs before, Runs after);

/// Leaves out the runs whose physical core was shared, if enough others remain. If not, and one
/// side's was shared more, sets the change's `reason`. Both sides are from one model of CPU.
void drop_shared_runs(Change& change, std::vector<const Result*>& before,
                      std::vector<const Result*>& after);

}  // namespace tenscope::detail
