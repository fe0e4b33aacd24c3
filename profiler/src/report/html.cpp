// The page in html/, with the report inside it as JSON. The page's script draws everything.
#include <fmt/core.h>

#include <algorithm>

#include "analysis/settings.hpp"
#include "html_page.inc"
#include "report/json.hpp"
#include "report/notes.hpp"
#include "report/ranking.hpp"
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
      R"({{"settings":[{}],"ranks":[{}],"machine":{},"origins":{},"busy":{},"contended":[{}]}})",
      join(columns, ","), join(ranks, ","), compact_json(machine_text(report.machine)),
      compact_json(origins), compact_json(contention_notice(report.results)), join(contended, ","));
}

/// In JSON, "<" occurs only in strings, where its escape means the same but cannot end a script.
void append_in_script(std::string& html, std::string_view json) {
  for (size_t next = json.find('<'); next != std::string_view::npos; next = json.find('<')) {
    html.append(json.substr(0, next)).append("\\u003c");
    json.remove_prefix(next + 1);
  }
  html += json;
}

}  // namespace
}  // namespace detail

std::string to_html(const Report& report) {
  constexpr std::string_view kSlot = "{{data}}";
  const size_t at = detail::html_page.find(kSlot);
  std::string html(detail::html_page.substr(0, at));
  detail::append_in_script(html,
                           fmt::format(R"({{"words":{},"report":{}}})", detail::words_json(report),
                                       detail::compact_json(report)));
  return html.append(detail::html_page.substr(at + kSlot.size()));
}

}  // namespace tenscope
