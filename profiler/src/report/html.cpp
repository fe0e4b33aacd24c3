// A report as the data of its HTML page.
#include <fmt/core.h>

#include <algorithm>

#include "analysis/settings.hpp"
#include "report/html_pages.hpp"
#include "report/json.hpp"
#include "report/notes.hpp"
#include "report/ranking.hpp"
#include "report/verdict_words.hpp"
#include "tenscope/detail/budget.hpp"
#include "tenscope/detail/contention.hpp"

namespace tenscope {
namespace detail {
namespace {

/// The JSON array of `text(result)` over the results.
template <class Text>
std::string each(const Report& report, Text text) {
  std::vector<std::string> texts;
  texts.reserve(report.results.size());
  for (const Result& result : report.results) texts.push_back(text(result));
  return compact_json(texts);
}

std::string verdict_json(const Report& report) {
  if (!report.recommendation) return "null";
  const VerdictWords words = verdict_words(report);
  std::vector<std::string> notes;
  notes.reserve(words.notes.size());
  for (const auto& [label, text] : words.notes)
    notes.push_back(compact_json(std::vector{label, text}));
  std::vector<std::string> listings;
  listings.reserve(words.listings.size());
  for (const Listing& listing : words.listings) {
    listings.push_back(compact_json(std::vector{listing.label, join(listing.pieces, " ")}));
  }
  return fmt::format(
      R"({{"heading":{},"notes":[{}],"listings":[{}],"standings":{},"within":{},"choices":{}}})",
      compact_json(words.heading), join(notes, ","), join(listings, ","),
      compact_json(words.standings), compact_json(within_text(report.recommendation->budget)),
      shows_choices(report));
}

/// Each result's latency as a budget counts it.
std::string budgeted_json(const Report& report) {
  const Budget budget = shown_budget(report);
  std::vector<std::string> times;
  times.reserve(report.results.size());
  for (const Result& result : report.results) {
    times.push_back(compact_json(budgeted_latency_ms(result, budget)));
  }
  return fmt::format(R"({{"percentile":{},"ms":[{}]}})", budget.percentile, join(times, ","));
}

/// The words that the page shares with the other formats.
std::string words_json(const Report& report) {
  std::vector<std::string> columns;
  for (const Setting& setting : settings()) {
    columns.push_back(fmt::format(R"({{"heading":"{}","numeric":{},"values":{},"phrases":{}}})",
                                  setting.heading, setting.is_number, each(report, setting.value),
                                  each(report, setting.phrase)));
  }
  std::vector<std::string> ranks;
  for (const std::optional<Rank>& rank : ranks_of(report.results)) {
    ranks.push_back(rank ? std::to_string(rank->place) : "null");
  }
  std::vector<std::string> contended;
  contended.reserve(report.results.size());
  for (const Result& result : report.results) {
    contended.push_back(is_contended(result)
                            ? fmt::format("{}", std::min(*worst_contention(result), 100.0))
                            : "null");
  }
  std::vector<std::string> origins;
  origins.reserve(report.sources.size());
  for (const Source& source : report.sources) origins.push_back(origin_text(source));
  return fmt::format(
      R"({{"settings":[{}],"ranks":[{}],"machine":{},"origins":{},"busy":{},"contended":[{}],)"
      R"("verdict":{},"budgeted":{}}})",
      join(columns, ","), join(ranks, ","), compact_json(machine_text(report.machine)),
      compact_json(origins), compact_json(contention_notice(report.results)), join(contended, ","),
      verdict_json(report), budgeted_json(report));
}

}  // namespace
}  // namespace detail

std::string to_html(const Report& report) {
  return detail::report_page(fmt::format(R"({{"words":{},"report":{}}})",
                                         detail::words_json(report), detail::compact_json(report)));
}

}  // namespace tenscope
