// How views show results that come from several reports.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "report/page.hpp"
#include "tenscope/report.hpp"

namespace tenscope::detail {

/// Among the results of one model on inputs of one size.
struct Rank {
  int place = 0;
  double percent_of_best = 0;
};

/// One for each result; empty where it has no throughput.
std::vector<std::optional<Rank>> ranks_of(std::span<const Result> results);

/// Adds the columns of `ranks_of` to a table that has a row for each result. `dispensable` is as in
/// `Column`.
void add_ranks(Table& table, std::span<const Result> results, int dispensable);

/// "AMD EPYC 7B13, 2 cores, AVX2"
std::string host_text(const Machine& machine);
/// The host, and the names of the GPUs.
std::string machine_text(const Machine& machine);
/// The label, commit, machine and time.
std::string origin_text(const Source& source);

/// A report's own sources if it is a ranking, or else the report itself.
std::vector<Source> sources_of(const Report& report);

}  // namespace tenscope::detail
