// The reports of one side of a comparison, by configuration.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenscope/report.hpp"

namespace tenscope::detail {

/// Equal for results that match: every setting but the source, with whole input shapes.
using Key = std::vector<std::string>;

struct Side {
  explicit Side(std::span<const Report> all_reports);

  /// The error of a report that tried this configuration and has no result for it.
  std::optional<std::string> failure_of(const Result& configuration) const;
  /// "5 reports; the first: nightly, commit 1a2b3c4, ..."
  std::string origin() const;
  /// The results' own warnings, each sort once, after the side's `name`.
  std::vector<std::string> warnings(std::string_view name) const;

  std::span<const Report> reports;
  std::vector<Key> order;  ///< as first seen
  std::map<Key, std::vector<const Result*>> runs;
  int copies = 0;  ///< results left out since they repeat another's samples
};

/// Copies of both sides' reports in which the model has `name`, and a precision that differs
/// between the sides but not within one is named for both. Throws `InvalidInput` for a side of
/// several models.
std::array<std::vector<Report>, 2> as_one_model(std::span<const Report> old_runs,
                                                std::span<const Report> new_runs,
                                                const std::string& name);

bool have_one_cpu(const Side& before, const Side& after);

/// How the machines and builds differ, between the sides or within one.
std::vector<std::string> differences(const Side& before, const Side& after);

}  // namespace tenscope::detail
