#include "report/html_pages.hpp"

#include <fmt/core.h>

#include <array>

#include "html_page.inc"
#include "report/json.hpp"

namespace tenscope::detail {
namespace {

/// In JSON, "<" occurs only in strings, where its escape means the same but cannot end a script.
std::string with_data(std::string_view page, std::string_view json) {
  constexpr std::string_view kSlot = "{{data}}";
  const size_t at = page.find(kSlot);
  std::string html(page.substr(0, at));
  for (size_t next = json.find('<'); next != std::string_view::npos; next = json.find('<')) {
    html.append(json.substr(0, next)).append("\\u003c");
    json.remove_prefix(next + 1);
  }
  return html.append(json).append(page.substr(at + kSlot.size()));
}

}  // namespace

std::string report_page(std::string_view json) { return with_data(kReportPage, json); }
std::string comparison_page(std::string_view json) { return with_data(kComparisonPage, json); }

std::string_view tone_class(Tone tone) {
  constexpr std::array<std::string_view, 4> kClasses = {"", "good", "doubt", "bad"};
  return kClasses[static_cast<size_t>(tone)];
}

void BlockPage::add(std::string_view kind, std::string_view label, std::string_view text,
                    Tone tone) {
  if (text.empty()) return;
  blocks_.push_back(fmt::format(R"({{"kind":"{}","label":{},"text":{},"tone":"{}"}})", kind,
                                compact_json(std::string(label)), compact_json(std::string(text)),
                                tone_class(tone)));
}

void BlockPage::add_table(const Table& table, int) {
  if (table.rows.empty()) return;
  std::vector<std::string> columns;
  columns.reserve(table.columns.size());
  for (const Column& column : table.columns) {
    columns.push_back(fmt::format(R"({{"heading":{},"numeric":{}}})", compact_json(column.heading),
                                  column.holds == Column::Holds::numbers));
  }
  std::vector<std::string> rows;
  rows.reserve(table.rows.size());
  for (size_t i = 0; i < table.rows.size(); ++i) {
    rows.push_back(fmt::format(R"({{"cells":{},"tone":"{}"}})", compact_json(table.rows[i]),
                               tone_class(i < table.tones.size() ? table.tones[i] : Tone::plain)));
  }
  blocks_.push_back(fmt::format(R"({{"kind":"table","columns":[{}],"rows":[{}]}})",
                                join(columns, ","), join(rows, ",")));
}

}  // namespace tenscope::detail
