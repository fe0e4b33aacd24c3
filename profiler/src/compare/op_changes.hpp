// Which ops account for a change in latency.
#pragma once

#include <span>

#include "tenscope/compare.hpp"

namespace tenscope::detail {

/// One configuration's results on one side.
using Runs = std::span<const Result* const>;

/// Sets the `ops` and `kinds` of a change that has both its times.
void explain(Change& change, Runs before, Runs after);

}  // namespace tenscope::detail
