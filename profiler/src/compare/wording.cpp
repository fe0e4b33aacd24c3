// A comparison as text, Markdown or HTML.
#include "compare/wording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "report/html_pages.hpp"
#include "report/json.hpp"
#include "report/page.hpp"
#include "units.hpp"

namespace tenscope {
namespace detail {
namespace {

using Holds = Column::Holds;

struct Word {
  const char* text;
  Tone tone;
};

/// In the order of `Change::Verdict` and of `Comparison::Gate`.
constexpr std::array<Word, 4> kVerdicts = {{{"slower", Tone::bad},
                                            {"faster", Tone::good},
                                            {"unchanged", Tone::plain},
                                            {"inconclusive", Tone::doubtful}}};
constexpr std::array<Word, 4> kGates = {{{"", Tone::plain},
                                         {"Passed", Tone::good},
                                         {"Failed", Tone::bad},
                                         {"Too noisy to tell", Tone::doubtful}}};

const Word& word_of(const Change& change) { return kVerdicts[static_cast<size_t>(change.verdict)]; }

std::string signed_percent(std::optional<double> percent) {
  return percent ? fmt::format("{:+.1f}%", *percent) : "";
}

std::string ms_cell(std::optional<double> ms) { return ms ? format_number(*ms) : ""; }

std::string growth(std::optional<int64_t> before, std::optional<int64_t> after) {
  if (!before || !after) return "";
  if (before == after) return "same";
  if (*before <= 0) return "from 0";
  return signed_percent(percent_of(*after, *before) - 100);
}

void print_changes(Page& page, const Comparison& comparison) {
  Table table{{{"configuration", Holds::text},
               {"verdict", Holds::text},
               {"old ms", Holds::numbers, 1},
               {"new ms", Holds::numbers, 1},
               {"change"},
               {"95% interval"},
               {"runs", Holds::numbers, 4},
               {"memory", Holds::numbers, 2},
               {"FLOPs", Holds::numbers, 3}}};
  for (const Change& change : comparison.changes) {
    table.rows.push_back({change.name, word_of(change).text, ms_cell(change.old_ms),
                          ms_cell(change.new_ms), signed_percent(change.percent),
                          interval_text(change),
                          fmt::format("{}/{}", change.old_runs, change.new_runs),
                          growth(change.old_peak_bytes, change.new_peak_bytes),
                          growth(change.old_flops, change.new_flops)});
    table.tones.push_back(word_of(change).tone);
  }
  page.gap();
  page.table(table, 0);
}

/// Under load the median above is still that of back-to-back runs, and says nothing of the queue.
void print_tails(Page& page, const Comparison& comparison) {
  Table table{{{"p99", Holds::text}, {"old ms"}, {"new ms"}, {"change"}, {"95% interval"}}};
  for (const Change& change : comparison.changes) {
    if (!change.p99_low_percent && !change.old_overloaded && !change.new_overloaded) continue;
    const bool both = change.old_p99_ms && change.new_p99_ms;
    table.rows.push_back(
        {change.name, change.old_overloaded ? "overloaded" : ms_cell(change.old_p99_ms),
         change.new_overloaded ? "overloaded" : ms_cell(change.new_p99_ms),
         both ? signed_percent(percent_of(*change.new_p99_ms, *change.old_p99_ms) - 100) : "",
         p99_interval_text(change)});
  }
  if (table.rows.empty()) return;
  page.gap();
  page.table(table, 0);
}

void print_accuracy(Page& page, const Comparison& comparison) {
  Table table{{{"accuracy", Holds::text},
               {"top-1"},
               {"top-5", Holds::numbers, 2},
               {"agreement"},
               {"error", Holds::numbers, 1},
               {"samples", Holds::numbers, 3}}};
  for (const Change& change : comparison.changes) {
    if (!change.old_accuracy && !change.new_accuracy) continue;
    const auto both = [&](auto member, std::string_view pattern) -> std::string {
      const auto side = [&](const std::optional<Accuracy>& accuracy) {
        const auto value = accuracy ? std::optional((*accuracy).*member) : std::nullopt;
        return value ? fmt::format(fmt::runtime(pattern), *value) : "none";
      };
      const std::string before = side(change.old_accuracy);
      const std::string after = side(change.new_accuracy);
      if (before != after) return fmt::format("{} to {}", before, after);
      return before == "none" ? "" : before;
    };
    table.rows.push_back(
        {change.name, both(&Accuracy::top1_percent, "{:.1f}%"),
         both(&Accuracy::top5_percent, "{:.1f}%"), both(&Accuracy::agreement_percent, "{:.1f}%"),
         both(&Accuracy::relative_error, "{:.2g}"), both(&Accuracy::samples, "{}")});
  }
  if (table.rows.empty()) return;
  page.gap();
  page.table(table, 0);
}

void print_ops(Page& page, const Change& change, std::string heading,
               const std::vector<OpChange>& ops) {
  Table table{{{std::move(heading), Holds::text},
               {"old ms"},
               {"new ms"},
               {"change"},
               {"of the whole"},
               {"kernels", Holds::text, 1}}};
  for (const OpChange& op : ops) {
    const auto or_none = [](const std::string& text) { return text.empty() ? "none" : text; };
    const double part = (op.new_ms - op.old_ms) / (*change.new_ms - *change.old_ms);
    table.rows.push_back(
        {op.name, format_number(op.old_ms), format_number(op.new_ms),
         op.old_ms > 0 ? signed_percent(percent_of(op.new_ms, op.old_ms) - 100) : "new",
         fmt::format("{:.0f}%", 100 * part),
         op.old_kernels == op.new_kernels
             ? ""
             : fmt::format("{} to {}", or_none(op.old_kernels), or_none(op.new_kernels))});
  }
  page.gap();
  page.table(table);
}

void print_explanation(Page& page, const Change& change) {
  const bool memory_differs = change.old_peak_bytes && change.new_peak_bytes &&
                              change.old_peak_bytes != change.new_peak_bytes;
  const bool flops_differ = change.old_flops != change.new_flops;
  if (change.kinds.empty() && change.ops.empty() && !memory_differs && !flops_differ) return;
  page.fold(fmt::format("{}: {}", change.name, word_of(change).text));
  if (memory_differs) {
    page.labelled("Peak memory", fmt::format("{} to {}", format_bytes(*change.old_peak_bytes),
                                             format_bytes(*change.new_peak_bytes)));
  }
  if (flops_differ) {
    page.labelled("FLOPs", fmt::format("{} to {}", format_count(change.old_flops),
                                       format_count(change.new_flops)));
  }
  print_ops(page, change, "op", change.ops);
  print_ops(page, change, "kind", change.kinds);
}

void print_list(Page& page, Word heading, const std::vector<std::string>& items) {
  if (items.empty()) return;
  page.heading(heading.text, heading.tone);
  for (const std::string& item : items) page.item(item);
}

void print_outcome(Page& page, const Comparison& comparison) {
  std::vector<std::string> counts;
  for (const Word& verdict : kVerdicts) {
    const auto count = std::ranges::count_if(
        comparison.changes, [&](const Change& change) { return &word_of(change) == &verdict; });
    if (count > 0) counts.push_back(fmt::format("{} {}", count, verdict.text));
  }
  const Word& gate = kGates[static_cast<size_t>(comparison.gate)];
  page.heading(join({gate.text, counts.empty() ? "nothing compared" : join(counts)}, ": "),
               gate.tone);
  for (const std::string& reason : comparison.reasons) page.item(reason);
  for (const Change& change : comparison.changes) {
    if (change.reason.empty() || std::ranges::count(comparison.reasons, reason_text(change)) > 0)
      continue;
    page.item(reason_text(change));
  }
}

std::string print(Page&& page, const Comparison& comparison) {
  print_outcome(page, comparison);
  print_changes(page, comparison);
  print_tails(page, comparison);
  print_accuracy(page, comparison);
  page.gap();
  page.labelled("Old", comparison.old_origin);
  page.labelled("New", comparison.new_origin);
  print_list(page, {"Failed in the new reports", Tone::bad}, comparison.failed_in_new);
  print_list(page, {"Only in the old reports", Tone::doubtful}, comparison.only_old);
  print_list(page, {"Only in the new reports", Tone::plain}, comparison.only_new);
  print_list(page, {"Warnings", Tone::doubtful}, comparison.warnings);
  for (const Change& change : comparison.changes) print_explanation(page, change);
  return page.text();
}

/// For the chart of a comparison's page.
std::string changes_json(const Comparison& comparison) {
  std::vector<std::string> rows;
  rows.reserve(comparison.changes.size());
  for (const Change& change : comparison.changes) {
    rows.push_back(
        fmt::format(R"({{"name":{},"verdict":"{}","tone":"{}","percent":{},"low":{},"high":{}}})",
                    compact_json(change.name), word_of(change).text,
                    tone_class(word_of(change).tone), compact_json(change.percent),
                    compact_json(change.low_percent), compact_json(change.high_percent)));
  }
  return "[" + join(rows, ",") + "]";
}

}  // namespace

std::string reason_text(const Change& change) {
  return fmt::format("{} is inconclusive: {}.", change.name, change.reason);
}

std::string interval_text(const Change& change) {
  return join({signed_percent(change.low_percent), signed_percent(change.high_percent)}, " to ");
}

std::string p99_interval_text(const Change& change) {
  return join({signed_percent(change.p99_low_percent), signed_percent(change.p99_high_percent)},
              " to ");
}

}  // namespace detail

std::string to_text(const Comparison& comparison, bool color) {
  return detail::print(detail::TextPage(color), comparison);
}

std::string to_markdown(const Comparison& comparison) {
  return detail::print(detail::MarkdownPage(), comparison);
}

std::string to_html(const Comparison& comparison) {
  return detail::comparison_page(fmt::format(R"({{"blocks":{},"changes":{}}})",
                                             detail::print(detail::BlockPage(), comparison),
                                             detail::changes_json(comparison)));
}

}  // namespace tenscope
