#include "report/ranking.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/settings.hpp"
#include "tenscope/analysis.hpp"
#include "tenscope/compare.hpp"
#include "tenscope/detail/budget.hpp"
#include "tenscope/detail/snapshot.hpp"
#include "units.hpp"

namespace tenscope {
namespace detail {
namespace {

/// Throughputs can be ranked only where a sample is the same work.
std::pair<std::string, std::string> contest_of(const Result& result) {
  return {result.model, join(sample_shapes(result), "+")};
}

double throughput_of(const Result& result) {
  return result.samples_per_second > 0 ? *result.samples_per_second : 0;
}

std::string unused_name(const std::string& wanted, const std::vector<Source>& sources) {
  std::string name = wanted;
  for (int number = 2; std::ranges::count(sources, name, &Source::name) > 0; ++number) {
    name = fmt::format("{} ({})", wanted, number);
  }
  return name;
}

void add_failures(std::vector<Failure>& all, const std::vector<Failure>& failures,
                  const std::string& name) {
  for (const Failure& failure : failures) {
    all.emplace_back(failure).error = fmt::format("{} (in {})", failure.error, name);
  }
}

/// The distinct ones that set any limit.
std::vector<Budget> budgets_of(const std::vector<NamedReport>& reports) {
  std::vector<Budget> budgets;
  for (const NamedReport& named : reports) {
    const std::optional<Recommendation>& own = named.report.recommendation;
    if (own && own->budget != Budget() && std::ranges::count(budgets, own->budget) == 0)
      budgets.push_back(own->budget);
  }
  return budgets;
}

}  // namespace

std::vector<std::optional<Rank>> ranks_of(std::span<const Result> results) {
  std::map<std::pair<std::string, std::string>, std::vector<size_t>> contests;
  for (size_t i = 0; i < results.size(); ++i) {
    if (throughput_of(results[i]) > 0) contests[contest_of(results[i])].push_back(i);
  }
  std::vector<std::optional<Rank>> ranks(results.size());
  const auto throughput = [&](size_t i) { return throughput_of(results[i]); };
  for (auto& [contest, entries] : contests) {
    std::ranges::stable_sort(entries, std::greater{}, throughput);
    int place = 0;
    for (const size_t i : entries) {
      ranks[i] = Rank{++place, percent_of(throughput(i), throughput(entries[0]))};
    }
  }
  return ranks;
}

void add_ranks(Table& table, std::span<const Result> results, int dispensable) {
  table.columns.insert(table.columns.begin(), Column{"rank", Column::Holds::numbers, dispensable});
  table.columns.push_back({"of best", Column::Holds::numbers, dispensable});
  auto row = table.rows.begin();
  for (const std::optional<Rank>& rank : ranks_of(results)) {
    row->insert(row->begin(), rank ? std::to_string(rank->place) : "");
    (row++)->push_back(rank ? fmt::format("{:.0f}%", rank->percent_of_best) : "");
  }
}

std::string host_text(const Machine& machine) {
  return join({machine.cpu, machine.cores > 0 ? counted(machine.cores, "core") : "", machine.simd});
}

std::string machine_text(const Machine& machine) {
  std::vector<std::string> parts = {host_text(machine)};
  for (const GpuInfo& gpu : machine.gpus) parts.push_back(gpu.name);
  return join(parts);
}

std::string origin_text(const Source& source) {
  return join({source.label, source.build.commit.empty() ? "" : "commit " + source.build.commit,
               machine_text(source.machine), source.timestamp});
}

std::vector<Source> sources_of(const Report& report) {
  if (!report.sources.empty()) return report.sources;
  return {{"", report.label, report.timestamp, report.build, report.machine}};
}

}  // namespace detail

Report rank(std::vector<NamedReport> reports) {
  Report all = detail::new_report();
  all.machine = {};
  const std::vector<Budget> budgets = detail::budgets_of(reports);
  for (NamedReport& named : reports) {
    const std::string& name = named.name;
    Report report = std::move(named.report);
    std::map<std::string, std::string> new_names;
    for (Source& source : detail::sources_of(report)) {
      std::string& new_name = new_names[source.name];
      new_name = detail::unused_name(source.name.empty() ? name : source.name, all.sources);
      source.name = new_name;
      all.sources.push_back(std::move(source));
    }
    for (Result& result : report.results) {
      result.source = new_names[result.source];
      all.results.push_back(std::move(result));
    }
    detail::add_failures(all.failures, report.failures, name);
    detail::add_failures(all.skipped, report.skipped, name);
  }
  std::ranges::stable_sort(all.results, {}, [](const Result& result) {
    return std::pair(detail::contest_of(result), -detail::throughput_of(result));
  });
  if (budgets.size() == 1 || (budgets.empty() && detail::calls_for_verdict(all.results))) {
    all.recommendation = recommend(all, budgets.empty() ? Budget() : budgets[0]);
  }
  return all;
}

}  // namespace tenscope
