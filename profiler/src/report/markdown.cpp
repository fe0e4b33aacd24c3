#include <fmt/core.h>

#include <algorithm>

#include "analysis/settings.hpp"
#include "report/page.hpp"
#include "report/unicode.hpp"

namespace tenscope::detail {
namespace {

/// GitHub takes 65,536 characters in a comment. This leaves room for words of the user's own.
constexpr size_t kMostBytes = 60'000;
constexpr std::string_view kFoldEnd = "</details>\n\n";
/// GitHub looks for mentions and issue numbers after it has read the escapes.
constexpr std::string_view kWordJoiner = "&#8288;";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_alphanumeric(char c) { return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z'); }

/// Whether Markdown could read the character at `i` as anything but itself.
bool is_markup(std::string_view text, size_t i) {
  const bool after_word = i > 0 && is_alphanumeric(text[i - 1]);
  const bool before_word = i + 1 < text.size() && is_alphanumeric(text[i + 1]);
  if (text[i] == '_') return !after_word || !before_word;
  if (text[i] == ':') return text.substr(i).starts_with("://");
  if (text[i] == '.') return text.substr(0, i).ends_with("www");
  return std::string_view("\\`*[]<>|&~$#").find(text[i]) != std::string_view::npos;
}

std::string as_markdown(std::string_view raw) {
  const std::string text = encode_utf8(printable(raw));
  std::string markdown;
  for (size_t i = 0; i < text.size(); ++i) {
    if (is_markup(text, i)) markdown += '\\';
    markdown += text[i];
    if (text[i] == '@' || text[i] == '#') markdown += kWordJoiner;
  }
  return markdown;
}

/// At the start of a block, blanks, "- " and "1. " have meanings too.
std::string escaped_block(std::string_view raw) {
  std::string text = as_markdown(raw);
  text.erase(0, text.find_first_not_of(' '));
  const auto mark = std::ranges::find_if_not(text, is_digit);
  const std::string_view marks = mark == text.begin() ? "-+=" : ".)";
  if (mark != text.end() && marks.find(*mark) != std::string_view::npos) text.insert(mark, '\\');
  return text;
}

/// Keeps the indent of a tree.
std::string escaped_cell(std::string_view raw) {
  std::string indent;
  for (; raw.starts_with(' '); raw.remove_prefix(1)) indent += "&nbsp;";
  return indent + as_markdown(raw);
}

/// Inside an HTML element, Markdown is not read.
std::string escaped_html(std::string_view raw) {
  std::string html;
  for (const char c : encode_utf8(printable(raw))) {
    html += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string(1, c);
    if (c == '@' || c == '#') html += kWordJoiner;
  }
  return html;
}

}  // namespace

void MarkdownPage::end_fold() {
  gap();
  if (folds_.empty() || folds_.back().end != std::string::npos) return;
  text_ += kFoldEnd;
  folds_.back().end = text_.size();
}

void MarkdownPage::heading(std::string_view text, Tone) {
  end_fold();
  text_ += fmt::format("{} {}\n\n", text_.empty() ? "###" : "####", as_markdown(text));
}

void MarkdownPage::fold(std::string_view title) {
  end_fold();
  folds_.push_back({text_.size()});
  text_ += fmt::format("<details><summary>{}</summary>\n\n", escaped_html(title));
}

void MarkdownPage::paragraph(std::string_view lead, std::string_view text) {
  if (text.empty()) return;
  gap();
  text_ += escaped_block(std::string(lead).append(text)) + "\n\n";
}

void MarkdownPage::item(std::string_view text) { text_ += "- " + escaped_block(text) + "\n"; }

void MarkdownPage::labelled(std::string_view label, std::string_view text) {
  if (text.empty()) return;
  text_ += label.empty() ? "  - " + escaped_block(text) + "\n"
                         : fmt::format("- **{}** {}\n", as_markdown(label), as_markdown(text));
}

// An indented block has no fence for the text to close. After a list it would continue the last
// item, so the label stands between them.
void MarkdownPage::listing(const Listing& listing) {
  paragraph("", listing.label + ":");
  for (const std::string& line : listing.lines(TextPage::kWidth)) text_ += "    " + line + "\n";
  gap();
}

void MarkdownPage::add_table(const Table& table, int) {
  const std::vector<size_t> used = used_columns(table);
  if (used.empty()) return;
  const auto add_row = [&](auto cell_at) {
    for (const size_t i : used) text_ += "| " + cell_at(i) + " ";
    text_ += "|\n";
  };
  const auto is_number = [&](size_t i) { return table.columns[i].holds == Column::Holds::numbers; };
  gap();
  add_row([&](size_t i) { return as_markdown(table.columns[i].heading); });
  add_row([&](size_t i) { return std::string(is_number(i) ? "--:" : ":--"); });
  for (const auto& row : table.rows) {
    add_row([&](size_t i) { return row[i].empty() && is_number(i) ? "-" : escaped_cell(row[i]); });
  }
  gap();
}

std::string MarkdownPage::text() const {
  MarkdownPage page = *this;
  page.end_fold();
  int64_t left_out = 0;
  for (; page.text_.size() > kMostBytes && !page.folds_.empty(); ++left_out) {
    const Span last = page.folds_.back();
    page.text_.erase(last.begin, last.end - last.begin);
    page.folds_.pop_back();
  }
  const bool cut = page.text_.size() > kMostBytes;
  if (cut) page.text_.resize(page.text_.rfind('\n', kMostBytes) + 1);
  if (cut || left_out > 0) {
    page.paragraph("Left out, to fit a comment: ",
                   cut ? "the rest." : counted(left_out, "breakdown") + ".");
  }
  return page.Page::text();
}

}  // namespace tenscope::detail
