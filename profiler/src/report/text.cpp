// The text report: the summary, the answer, findings and warnings, and then each result.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ostream>
#include <set>

#include "analysis/settings.hpp"
#include "report/notes.hpp"
#include "report/ranking.hpp"
#include "report/text_parts.hpp"
#include "tenscope/detail/contention.hpp"
#include "units.hpp"

namespace tenscope {
namespace detail {
namespace {

using Holds = Column::Holds;

std::string cell(std::optional<double> value) { return value ? format_number(*value) : ""; }

void print_heading(Page& page, const Report& report) {
  if (const std::string notice = contention_notice(report.results); !notice.empty()) {
    page.heading(notice, Tone::doubtful);
  }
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
  // Without labels the model may be no classifier, and then only its cosine means anything.
  const Accuracy accuracy = result.accuracy.value_or(Accuracy{});
  for (const auto& percent :
       {accuracy.top1_percent, accuracy.top5_percent, accuracy.agreement_percent}) {
    cells.push_back(percent ? fmt::format("{:.1f}%", *percent) : "");
  }
  cells.push_back(
      accuracy.cosine && !accuracy.top1_percent ? fmt::format("{:.4f}", *accuracy.cosine) : "");
  cells.push_back(is_contended(result) ? fmt::format("{:.0f}%", *worst_contention(result)) : "");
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
  table.columns.insert(table.columns.end(), {{"p50 ms"},
                                             {"mean ms", Holds::numbers, 4},
                                             {"std ms", Holds::numbers, 6},
                                             {"p99 ms", Holds::numbers, 3},
                                             {"runs", Holds::numbers, 5},
                                             {sample_unit(results)},
                                             {"GFLOP/s", Holds::numbers, 2},
                                             {"peak MiB", Holds::numbers, 1},
                                             {"top-1"},
                                             {"top-5", Holds::numbers, 2},
                                             {"agreement"},
                                             {"cosine"},
                                             {"other work"}});
  for (size_t i = 0; i < results.size(); ++i) {
    for (std::string& figure : summary_figures(results[i])) table.rows[i].push_back(figure);
  }
  if (!report.sources.empty()) add_ranks(table, results);
  if (const auto scored =
          std::ranges::find_if(results, [](const Result& it) { return it.accuracy.has_value(); });
      scored != results.end() && report.sources.empty()) {
    shared.push_back("scored on " + counted(scored->accuracy->samples, "sample"));
  }
  page.paragraph("", join(shared));
  page.gap();
  page.table(table, 0);
}

void print_recommendation(Page& page, const Report& report) {
  if (!report.recommendation) return;
  const Budget& budget = report.recommendation->budget;
  const std::string limits = join(
      {budget.latency_ms ? fmt::format("{} ms at p{}", *budget.latency_ms, budget.percentile) : "",
       budget.memory_bytes ? format_bytes(*budget.memory_bytes) : "",
       budget.max_accuracy_loss ? fmt::format("{} points of accuracy", *budget.max_accuracy_loss)
                                : ""},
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

void print_float_layers(Page& page, const Report& report) {
  std::set<std::string> said;
  for (const Result& result : report.results) {
    const std::string text = result.model + ": " + join(result.float_layers);
    if (!result.float_layers.empty() && said.insert(text).second) page.labelled("In float", text);
  }
}

void print_answer(Page& page, const Report& report) {
  page.gap();
  print_float_layers(page, report);
  if (report.recommendation) {
    print_recommendation(page, report);
    return page.gap();
  }
  for (const std::string& line : best_configurations(report)) page.labelled("Best", line);
}

/// An error that several configurations share is printed once.
void print_failures(Page& page, std::string_view heading, Tone tone,
                    const std::vector<Failure>& failures) {
  if (failures.empty()) return;
  page.heading(heading, tone);
  std::map<std::string_view, std::vector<std::string>> subjects;
  for (const Failure& failure : failures) {
    const std::string batch =
        failure.batch_size ? fmt::format("batch {}", *failure.batch_size) : "";
    subjects[failure.error].push_back(join({failure.model, failure.device, batch}));
  }
  for (const Failure& failure : failures) {
    if (const auto same = subjects.extract(failure.error)) {
      page.item(join({join(same.mapped(), "; "), failure.error}, ": "));
    }
  }
}

bool same_classes(const Result& a, const Result& b) {
  const auto same_photo = [](const auto& x, const auto& y) {
    return std::ranges::equal(x, y, {}, &Prediction::index, &Prediction::index);
  };
  return a.model == b.model && a.precision == b.precision &&
         std::ranges::equal(a.predictions, b.predictions, same_photo);
}

/// What a text shows beyond the summary.
struct Detail {
  TextOptions breakdown;
  /// Each result's whole analysis, and every warning, in place of the weightiest few.
  bool analysis = false;
};

Detail detail_for(const Report& report, TextOptions options, bool folds) {
  if (options.by != Breakdown::automatic) return {options, options.by != Breakdown::none};
  const bool asked = options.rows || std::ranges::any_of(report.results, is_session);
  options.by = asked || folds || report.results.size() == 1 ? Breakdown::kind : Breakdown::none;
  return {options, asked};
}

class Overview {
 public:
  static constexpr size_t kMostNotes = 5;

  Overview(const Report& report, bool whole_analysis)
      : report_(report),
        whole_analysis_(whole_analysis),
        warnings_(warning_notes(report.results)),
        findings_(whole_analysis ? std::vector<Note>() : finding_notes(report.results)) {}

  void print(Page& page, size_t most_notes) const {
    print_heading(page, report_);
    print_summary(page, report_);
    print_answer(page, report_);
    if (std::ranges::any_of(report_.results, [](const Result& r) { return is_contended(r); }))
      --most_notes;
    const size_t warnings = std::min(warnings_.size(), whole_analysis_ ? SIZE_MAX : most_notes);
    const size_t findings = std::min(findings_.size(), most_notes - std::min(warnings, most_notes));
    for (size_t i = 0; i < findings; ++i) page.labelled(findings_[i].label, findings_[i].text);
    for (size_t i = 0; i < warnings; ++i) page.labelled(warnings_[i].label, warnings_[i].text);
    if (const size_t more = warnings_.size() + findings_.size() - warnings - findings; more > 0) {
      page.paragraph("  ", fmt::format("and {} more, which --by kind shows", more));
    }
  }

  /// Fewer than five if they are long: 30 lines for six results, and 45 for sixteen.
  size_t notes_that_fit() const {
    const auto most_lines = 21 + 3 * std::max<int64_t>(std::ssize(report_.results), 6) / 2;
    size_t notes = kMostNotes;
    for (; notes > 2; --notes) {
      TextPage trial(false);
      print(trial, notes);
      if (std::ranges::count(trial.text(), '\n') <= most_lines) break;
    }
    return notes;
  }

 private:
  const Report& report_;
  bool whole_analysis_;
  std::vector<Note> warnings_, findings_;
};

void print_results(Page& page, const Report& report, const Detail& shown) {
  const bool breakdown = shown.breakdown.by != Breakdown::none;
  const Result* classified = nullptr;
  for (const Result& result : report.results) {
    const bool new_classes = !result.predictions.empty() &&
                             (classified == nullptr || !same_classes(*classified, result));
    if (!breakdown && !new_classes) continue;
    page.fold(describe(result));
    if (breakdown) {
      print_figures(page, result);
      print_breakdown(page, result, shown.breakdown);
    }
    if (shown.analysis) print_analysis(page, result);
    if (!new_classes) continue;
    print_predictions(page, result);
    classified = &result;
  }
}

void print_all_failures(Page& page, const Report& report) {
  print_failures(page, "Skipped", Tone::doubtful, report.skipped);
  print_failures(page, "Failed", Tone::bad, report.failures);
}

}  // namespace
}  // namespace detail

std::string to_text(const Report& report, const TextOptions& options) {
  const detail::Detail shown = detail::detail_for(report, options, false);
  const detail::Overview overview(report, shown.analysis);
  detail::TextPage page(options.color);
  overview.print(page, overview.notes_that_fit());
  detail::print_all_failures(page, report);
  detail::print_results(page, report, shown);
  return page.text();
}

std::string to_markdown(const Report& report, const TextOptions& options) {
  detail::Detail shown = detail::detail_for(report, options, true);
  detail::MarkdownPage page;
  detail::Overview(report, shown.analysis).print(page, detail::Overview::kMostNotes);
  detail::print_all_failures(page, report);
  shown.analysis = shown.breakdown.by != Breakdown::none;  // folded, it is in nobody's way
  detail::print_results(page, report, shown);
  return page.text();
}

std::ostream& operator<<(std::ostream& stream, const Report& report) {
  return stream << to_text(report);
}

}  // namespace tenscope
