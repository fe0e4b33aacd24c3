// The nodes of all threads, merged into tables.
#pragma once

#include <span>
#include <vector>

#include "record/recorder.hpp"

namespace tenscope::detail {

/// `sites`, if given, gets the site of each row.
std::vector<OpStats> op_table(std::span<const NodeReading> nodes,
                              std::vector<const Site*>* sites = nullptr);
/// In the order of a walk through the tree.
std::vector<ScopeStats> scope_table(std::span<const NodeReading> nodes, double wall_ms);
/// A scope's line is charged its self time, so that the lines add up.
std::vector<LineStats> line_table(std::span<const NodeReading> nodes);
std::vector<EventStats> event_table(std::span<const NodeReading> nodes);

}  // namespace tenscope::detail
