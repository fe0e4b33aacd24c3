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
#include "report/verdict_words.hpp"
#include "tenscope/detail/budget.hpp"
#include "tenscope/detail/contention.hpp"
#include "units.hpp"

namespace tenscope {
namespace detail {
namespace {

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

void print_verdict(Page& page, const Report& report, const VerdictWords& words) {
  page.heading(words.heading, report.recommendation->best ? Tone::good : Tone::bad);
  for (const Note& note : words.notes) page.labelled(note.label, note.text);
  for (const Listing& listing : words.listings) page.listing(listing);
  page.gap();
}

void print_choices(Page& page, const Report& report) {
  page.heading("Most throughput" + within_text(report.recommendation->budget) + ", by model",
               Tone::plain);
  for (const Choice& choice : report.recommendation->choices) {
    const Result* found = result_at(report, choice.result);
    page.item(fmt::format("{}{}: {}", found != nullptr ? describe(*found) : choice.model,
                          found != nullptr && !choice.proven ? " (unproven)" : "", choice.reason));
  }
  page.gap();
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
  if (shows_choices(report)) print_choices(page, report);
  if (report.recommendation && !within_text(report.recommendation->budget).empty()) return;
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
    const std::string precision = failure.precision.value_or("fp32");
    const std::string subject =
        join({failure.model, failure.device, batch, precision == "fp32" ? "" : precision});
    std::vector<std::string>& same = subjects[failure.error];
    if (std::ranges::count(same, subject) == 0) same.push_back(subject);
  }
  for (const Failure& failure : failures) {
    if (const auto same = subjects.extract(failure.error)) {
      page.item(join({join(same.mapped(), "; "), failure.error}, ": "));
    }
  }
}

void print_all_failures(Page& page, const Report& report, bool in_full) {
  // Beside a verdict, one line says it for those that had no chance.
  std::vector<Failure> skipped = report.skipped;
  const auto is_pruned = [](const Failure& it) { return it.error.starts_with(kPrunedLead); };
  if (const int64_t pruned = std::ranges::count_if(skipped, is_pruned); pruned > 0 && !in_full) {
    page.labelled("Skipped", fmt::format("{}, since a smaller batch or input is over the budget.",
                                         counted(pruned, "configuration")));
    std::erase_if(skipped, is_pruned);
  }
  print_failures(page, "Skipped", Tone::doubtful, skipped);
  print_failures(page, "Failed", Tone::bad, report.failures);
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
        verdict_(report.recommendation ? verdict_words(report) : VerdictWords()),
        warnings_(warning_notes(report.results)),
        findings_(whole_analysis ? std::vector<Note>() : finding_notes(report.results)) {}

  void print(Page& page, size_t most_notes) const {
    print_heading(page, report_);
    if (report_.recommendation) print_verdict(page, report_, verdict_);
    print_summary(page, report_, verdict_.standings);
    print_answer(page, report_);
    if (std::ranges::any_of(report_.results, [](const Result& r) { return is_contended(r); }))
      most_notes -= std::min<size_t>(most_notes, 1);
    // Whoever asks for a verdict did not come for each model's bottleneck.
    const bool answered = report_.recommendation && report_.results.size() > 1;
    const size_t warnings = std::min(warnings_.size(), whole_analysis_ ? SIZE_MAX : most_notes);
    const size_t spare = answered ? 0 : most_notes - std::min(warnings, most_notes);
    const size_t findings = std::min(findings_.size(), spare);
    for (size_t i = 0; i < findings; ++i) page.labelled(findings_[i].label, findings_[i].text);
    for (size_t i = 0; i < warnings; ++i) page.labelled(warnings_[i].label, warnings_[i].text);
    if (const size_t more = warnings_.size() + findings_.size() - warnings - findings; more > 0) {
      const std::string which =
          warnings + findings > 0
              ? fmt::format("and {} more", more)
              : join({warnings_.empty() ? "" : counted(std::ssize(warnings_), "warning"),
                      findings_.empty() ? "" : counted(std::ssize(findings_), "finding")},
                     " and ");
      page.paragraph("  ", which + ", which --by kind shows");
    }
  }

  /// Fewer than five if they are long: 30 lines for six results, and 45 for sixteen. With a verdict
  /// the 30 lines hold twelve.
  size_t notes_that_fit() const {
    const int64_t rows = std::ssize(report_.results);
    const int64_t most_lines = report_.recommendation ? 18 + std::max<int64_t>(rows, 12)
                                                      : 21 + 3 * std::max<int64_t>(rows, 6) / 2;
    size_t notes = kMostNotes;
    for (; notes > (report_.recommendation ? 0 : 2); --notes) {
      TextPage trial(false);
      print(trial, notes);
      if (report_.recommendation) print_all_failures(trial, report_, whole_analysis_);
      if (std::ranges::count(trial.text(), '\n') <= most_lines) break;
    }
    return notes;
  }

 private:
  const Report& report_;
  bool whole_analysis_;
  VerdictWords verdict_;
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

}  // namespace
}  // namespace detail

std::string to_text(const Report& report, const TextOptions& options) {
  const detail::Detail shown = detail::detail_for(report, options, false);
  const detail::Overview overview(report, shown.analysis);
  detail::TextPage page(options.color);
  overview.print(page, overview.notes_that_fit());
  detail::print_all_failures(page, report, shown.analysis);
  detail::print_results(page, report, shown);
  return page.text();
}

std::string to_markdown(const Report& report, const TextOptions& options) {
  detail::Detail shown = detail::detail_for(report, options, true);
  detail::MarkdownPage page;
  detail::Overview(report, shown.analysis).print(page, detail::Overview::kMostNotes);
  detail::print_all_failures(page, report, shown.analysis);
  shown.analysis = shown.breakdown.by != Breakdown::none;  // folded, it is in nobody's way
  detail::print_results(page, report, shown);
  return page.text();
}

std::ostream& operator<<(std::ostream& stream, const Report& report) {
  return stream << to_text(report);
}

}  // namespace tenscope
