// The text report: the summary, then each result, then what concerns the whole sweep.
#include <fmt/core.h>

#include <algorithm>
#include <ostream>

#include "analysis/settings.hpp"
#include "report/ranking.hpp"
#include "report/text_parts.hpp"
#include "units.hpp"

namespace tenscope {
namespace detail {
namespace {

using Holds = Column::Holds;

std::string cell(std::optional<double> value) { return value ? format_number(*value) : ""; }

void print_heading(Page& page, const Report& report) {
  const Machine& machine = report.machine;
  page.heading(join({"tenscope " + report.tenscope_version, report.label, host_text(machine)}),
               Tone::plain);
  for (const Source& source : report.sources) {
    page.item(source.name + ": " + origin_text(source));
  }
  for (const GpuInfo& gpu : machine.gpus) {
    page.paragraph("GPU: ", join({gpu.name, gpu.memory_bytes ? format_bytes(*gpu.memory_bytes) : "",
                                  gpu.driver.empty() ? "" : "driver " + gpu.driver}));
  }
}

std::vector<std::string> summary_figures(const Result& result) {
  std::vector<std::string> cells(5);
  if (const auto& latency = result.latency_ms) {
    cells = {cell(latency->p50), cell(latency->mean), cell(latency->std), cell(latency->p99),
             std::to_string(latency->samples)};
  }
  cells.push_back(cell(result.samples_per_second));
  cells.push_back(cell(result.achieved_gflops));
  const auto& memory = result.memory_bytes;
  cells.push_back(memory ? cell(static_cast<double>(memory->peak) / (1 << 20)) : "");
  return cells;
}

/// A setting that all results share is said once, above the table.
void print_summary(Page& page, const Report& report) {
  const std::vector<Result>& results = report.results;
  if (std::ranges::all_of(results, is_session)) return;
  Table table{.rows = std::vector<std::vector<std::string>>(results.size())};
  std::vector<std::string> shared;
  for (const Setting& setting : settings()) {
    if (setting.heading != "model" && setting.heading != "batch" && !varies(setting, results)) {
      shared.push_back(setting.phrase(results.front()));
      continue;
    }
    table.columns.push_back(
        {std::string(setting.heading), setting.is_number ? Holds::numbers : Holds::text});
    for (size_t i = 0; i < results.size(); ++i) table.rows[i].push_back(setting.value(results[i]));
  }
  const bool images = std::ranges::all_of(results, [](const Result& result) {
    return result.inputs.size() == 1 && result.inputs[0].shape.size() == 4;
  });
  table.columns.insert(table.columns.end(), {{"p50 ms"},
                                             {"mean ms", Holds::numbers, 4},
                                             {"std ms", Holds::numbers, 6},
                                             {"p99 ms", Holds::numbers, 3},
                                             {"runs", Holds::numbers, 5},
                                             {images ? "images/s" : "samples/s"},
                                             {"GFLOP/s", Holds::numbers, 2},
                                             {"peak MiB", Holds::numbers, 1}});
  for (size_t i = 0; i < results.size(); ++i) {
    for (std::string& figure : summary_figures(results[i])) table.rows[i].push_back(figure);
  }
  if (!report.sources.empty()) add_ranks(table, results);
  page.paragraph("", join(shared));
  page.gap();
  page.table(table, 0);
}

void print_recommendation(Page& page, const Report& report) {
  if (!report.recommendation) return;
  const Budget& budget = report.recommendation->budget;
  const std::string limits = join(
      {budget.latency_ms ? fmt::format("{} ms at p{}", *budget.latency_ms, budget.percentile) : "",
       budget.memory_bytes ? format_bytes(*budget.memory_bytes) : ""},
      " and ");
  page.heading(limits.empty() ? "Most throughput" : "Most throughput within " + limits,
               Tone::plain);
  for (const Choice& choice : report.recommendation->choices) {
    const bool found = choice.result >= 0 && choice.result < std::ssize(report.results);
    const std::string name = found ? describe(report.results[*choice.result]) : choice.model;
    page.item(
        fmt::format("{}{}: {}", name, found && !choice.proven ? " (unproven)" : "", choice.reason));
  }
}

/// A warning that several results share is printed once.
void print_warnings(Page& page, const std::vector<Result>& results) {
  std::vector<std::pair<std::string, std::vector<std::string>>> warnings;
  for (const Result& result : results) {
    for (const std::string& text : result.warnings) {
      auto known = std::ranges::find(warnings, text, [](const auto& entry) { return entry.first; });
      if (known == warnings.end()) known = warnings.insert(known, {text, {}});
      known->second.push_back(describe_among(result, results));
    }
  }
  if (warnings.empty()) return;
  page.heading("Warnings", Tone::doubtful);
  for (const auto& [text, subjects] : warnings) {
    const bool all = subjects.size() >= results.size();
    page.item(all ? text : fmt::format("{} ({})", text, join(subjects, "; ")));
  }
}

void print_failures(Page& page, std::string_view heading, Tone tone,
                    const std::vector<Failure>& failures) {
  if (failures.empty()) return;
  page.heading(heading, tone);
  for (const Failure& failure : failures) {
    const std::string batch =
        failure.batch_size ? fmt::format("batch {}", *failure.batch_size) : "";
    page.item(join({join({failure.model, failure.device, batch}), failure.error}, ": "));
  }
}

void print_results(Page& page, const Report& report, const TextOptions& options) {
  for (const Result& result : report.results) {
    if (options.by == Breakdown::none && result.predictions.empty()) continue;
    page.fold(describe(result));
    if (options.by != Breakdown::none) {
      print_figures(page, result);
      print_breakdown(page, result, options);
      print_analysis(page, result);
    }
    print_predictions(page, result);
  }
}

void print_conclusions(Page& page, const Report& report) {
  print_recommendation(page, report);
  print_warnings(page, report.results);
  print_failures(page, "Skipped", Tone::doubtful, report.skipped);
  print_failures(page, "Failed", Tone::bad, report.failures);
}

}  // namespace
}  // namespace detail

std::string to_text(const Report& report, const TextOptions& options) {
  detail::TextPage page(options.color);
  detail::print_heading(page, report);
  detail::print_summary(page, report);
  detail::print_results(page, report, options);
  detail::print_conclusions(page, report);
  return page.text();
}

// A terminal is read from the end, and a comment from the top.
std::string to_markdown(const Report& report, const TextOptions& options) {
  detail::MarkdownPage page;
  detail::print_heading(page, report);
  detail::print_summary(page, report);
  detail::print_conclusions(page, report);
  detail::print_results(page, report, options);
  return page.text();
}

std::ostream& operator<<(std::ostream& stream, const Report& report) {
  return stream << to_text(report);
}

}  // namespace tenscope
