#include "report/page.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "report/unicode.hpp"

namespace tenscope::detail {
namespace {

using Holds = Column::Holds;
constexpr int kColumnGap = 2;

int width_of(std::u32string_view text) {
  int width = 0;
  for (const char32_t code : text) width += display_width(code);
  return width;
}

/// How many code points from `first` on fit in `room` columns.
template <class Iterator>
size_t fitting(Iterator first, const Iterator& last, int room) {
  size_t count = 0;
  for (; first != last && (room -= display_width(*first)) >= 0; ++first) ++count;
  return count;
}

/// Both ends are kept, since layer paths differ at the front and at the back.
std::u32string shortened(const std::u32string& text, int room) {
  if (width_of(text) <= room) return text;
  const int front = (room - 2) / 2;
  return text.substr(0, fitting(text.begin(), text.end(), front)) + U".." +
         text.substr(text.size() - fitting(text.rbegin(), text.rend(), room - 2 - front));
}

struct LaidColumn {
  const Column* column;
  std::vector<std::u32string> cells;  // the heading first
  int width = 0;
};

std::vector<LaidColumn> filled_columns(const Table& table) {
  std::vector<LaidColumn> columns;
  for (const size_t i : used_columns(table)) {
    LaidColumn laid{&table.columns[i], {printable(table.columns[i].heading)}};
    const char* absent = table.columns[i].holds == Holds::numbers ? "-" : "";
    for (const auto& row : table.rows) {
      laid.cells.push_back(printable(row[i].empty() ? absent : std::string_view(row[i])));
    }
    for (const auto& cell : laid.cells) laid.width = std::max(laid.width, width_of(cell));
    columns.push_back(std::move(laid));
  }
  return columns;
}

int excess_width(const std::vector<LaidColumn>& columns, int room) {
  int width = -kColumnGap;
  for (const LaidColumn& laid : columns) width += laid.width + kColumnGap;
  return width - room;
}

/// Narrows the widest text columns first, to no less than `least`.
void narrow(std::vector<LaidColumn>& columns, int room, int least) {
  const auto text_width = [](const LaidColumn& laid) {
    return laid.column->holds == Holds::numbers ? 0 : laid.width;
  };
  for (LaidColumn& laid : columns) laid.width = std::min(laid.width, room);
  for (int excess = excess_width(columns, room); excess > 0; --excess) {
    LaidColumn& widest = *std::ranges::max_element(columns, {}, text_width);
    if (text_width(widest) <= least) return;
    --widest.width;
  }
}

void fit(std::vector<LaidColumn>& columns, int room) {
  constexpr int kReadableWidth = 40;
  const auto dispensable = [](const LaidColumn& laid) { return laid.column->dispensable; };
  for (;;) {
    auto trial = columns;
    narrow(trial, room, kReadableWidth);
    const auto least_needed = std::ranges::max_element(columns, {}, dispensable);
    if (excess_width(trial, room) <= 0 || dispensable(*least_needed) == 0) break;
    columns.erase(least_needed);
  }
  narrow(columns, room, 6);
}

std::string label_column(std::string_view label) { return fmt::format("  {:<12}", label); }

void append_line(std::string& text, std::u32string_view line) {
  text += encode_utf8(line.substr(0, line.find_last_not_of(U' ') + 1)) + '\n';
}

}  // namespace

std::u32string printable(std::string_view text) {
  std::u32string codes = decode_utf8(text);
  std::ranges::replace_if(
      codes, [](char32_t code) { return code < 0x20 || (code >= 0x7F && code < 0xA0); }, U' ');
  return codes;
}

std::vector<size_t> used_columns(const Table& table) {
  std::vector<size_t> used;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    if (std::ranges::any_of(table.rows, [i](const auto& row) { return !row[i].empty(); })) {
      used.push_back(i);
    }
  }
  return used;
}

void TextPage::paint(size_t start, Tone tone, bool bold) {
  if (!color_ || start == text_.size() || (tone == Tone::plain && !bold)) return;
  constexpr std::array kColors = {"", "32", "33", "31"};
  text_.insert(text_.size() - 1, "\x1b[0m");
  text_.insert(
      start,
      fmt::format("\x1b[{}m", join({bold ? "1" : "", kColors[static_cast<size_t>(tone)]}, ";")));
}

void TextPage::heading(std::string_view text, Tone tone) {
  gap();
  const size_t start = text_.size();
  paragraph("", text);
  paint(start, tone, true);
}

void TextPage::paragraph(std::string_view lead, std::string_view text) {
  std::u32string line = printable(lead);
  const int indent = width_of(line);
  const std::u32string codes = printable(text);
  for (std::u32string_view rest = codes; !rest.empty(); line.assign(indent, U' ')) {
    size_t count = std::max<size_t>(1, fitting(rest.begin(), rest.end(), kWidth - indent));
    if (count < rest.size()) {
      const size_t blank = rest.rfind(U' ', count);
      if (blank != std::u32string_view::npos && blank > 0) count = blank;
    }
    append_line(text_, line.append(rest.substr(0, count)));
    rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(U' ', count)));
  }
}

void TextPage::labelled(std::string_view label, std::string_view text) {
  paragraph(label_column(label), text);
}

std::vector<std::string> Listing::lines(int columns) const {
  std::vector<std::string> all;
  for (const std::string& raw : pieces) {
    const std::string piece = encode_utf8(printable(raw));
    if (!all.empty()) {
      const std::string longer = fmt::format("{} {}{}", all.back(), piece, continuation);
      if (width_of(decode_utf8(longer)) <= columns) {
        all.back() += " " + piece;
        continue;
      }
      all.back() += continuation;
    }
    all.push_back(all.empty() ? piece : "  " + piece);
  }
  return all;
}

void TextPage::listing(const Listing& listing) {
  std::string lead = label_column(listing.label);
  for (const std::string& line : listing.lines(kWidth - static_cast<int>(lead.size()))) {
    text_ += lead + line + '\n';
    std::ranges::fill(lead, ' ');
  }
}

void TextPage::add_table(const Table& table, int indent) {
  auto columns = filled_columns(table);
  if (columns.empty()) return;
  fit(columns, kWidth - indent);
  for (size_t row = 0; row <= table.rows.size(); ++row) {
    std::u32string line(indent, U' ');
    for (const LaidColumn& laid : columns) {
      const std::u32string cell = shortened(laid.cells[row], laid.width);
      const std::u32string padding(laid.width - width_of(cell), U' ');
      line += laid.column->holds == Holds::numbers ? padding + cell : cell + padding;
      line.append(kColumnGap, U' ');
    }
    const size_t start = text_.size();
    append_line(text_, line);
    paint(start, row > 0 && row <= table.tones.size() ? table.tones[row - 1] : Tone::plain,
          row == 0);
  }
}

void Page::gap() {
  if (!text_.empty() && !text_.ends_with("\n\n")) text_ += '\n';
}

std::string Page::text() const {
  return text_.ends_with("\n\n") ? text_.substr(0, text_.size() - 1) : text_;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (!part.empty()) text.append(text.empty() ? "" : separator).append(part);
  }
  return text;
}

}  // namespace tenscope::detail
