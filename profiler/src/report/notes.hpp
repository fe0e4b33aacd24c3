// What a report's results come to, with each thing said once.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tenscope/report.hpp"

namespace tenscope::detail {

/// That other work disturbed some results, or empty.
std::string contention_notice(std::span<const Result> results);

/// For each model that was measured in several ways, the best of them.
std::vector<std::string> best_configurations(const Report& report);

struct Note {
  std::string label;  ///< "Bottleneck", "Suggestion", "Finding" or "Warning"
  std::string text;
};

/// The weightiest first. Of those that are alike, the weightiest stands for the rest.
std::vector<Note> finding_notes(std::span<const Result> results);
/// Without those of `contention_notice`. A routine one comes last.
std::vector<Note> warning_notes(std::span<const Result> results);

}  // namespace tenscope::detail
