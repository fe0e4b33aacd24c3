#include "data/labels_csv.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "data/class_index.hpp"
#include "tenscope/detail/input_file.hpp"
#include "tenscope/detail/photo_folder.hpp"
#include "tenscope/detail/text.hpp"

namespace tenscope::detail {
namespace {

struct CsvRow {
  std::vector<std::string> cells = {""};
  int64_t line = 1;
};

// From the first line that has a candidate outside quotes. A name may hold a comma where another
// character parts the cells, so the comma comes last.
char separator_of(std::string_view text) {
  if (text.starts_with("sep=") && text.size() > 4) return text[4];
  bool quoted = false;
  bool has_comma = false;
  for (const char c : text) {
    quoted = quoted != (c == '"');
    if (quoted) continue;
    if (c == ';' || c == '\t') return c;
    if (has_comma && (c == '\r' || c == '\n')) break;
    has_comma = has_comma || c == ',';
  }
  return ',';
}

// Without blanks around the cells, and without rows that are empty.
std::vector<CsvRow> parse_csv(std::string_view text, const InputFile& file) {
  const char separator = separator_of(text);
  std::vector<CsvRow> rows(1);
  int64_t line = 1;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    std::string& cell = rows.back().cells.back();
    const char c = text[i];
    const char next = i + 1 < text.size() ? text[i + 1] : '\0';
    const bool ends_line = c == '\n' || (c == '\r' && next != '\n');
    line += ends_line ? 1 : 0;
    if (c == '"' && quoted && next == '"') {
      cell += text[++i];
    } else if (c == '"' && (quoted || cell.empty())) {
      quoted = !quoted;
    } else if (!quoted && c == separator) {
      rows.back().cells.emplace_back();
    } else if (!quoted && ends_line) {
      rows.push_back({.line = line});
    } else if (quoted || !cell.empty() || c != ' ') {
      cell += c;
    }
  }
  if (quoted) file.reject(fmt::format("a quote in line {} is never closed", rows.back().line));
  for (CsvRow& row : rows) {
    for (std::string& cell : row.cells) cell.erase(cell.find_last_not_of(" \t\r") + 1);
  }
  std::erase_if(rows, [](const CsvRow& row) {
    return std::ranges::all_of(row.cells, &std::string::empty) ||
           (row.line == 1 && row.cells[0] == "sep=");
  });
  return rows;
}

// The column whose heading is one of the words, or else the only one whose heading holds one.
std::optional<size_t> column_named(const CsvRow& headings,
                                   std::initializer_list<std::string_view> words,
                                   std::optional<size_t> taken, const InputFile& file) {
  for (const bool whole : {true, false}) {
    for (const std::string_view word : words) {
      std::optional<size_t> found;
      for (size_t i = 0; i < headings.cells.size(); ++i) {
        const std::string heading = comparable_name(headings.cells[i]);
        if (i == taken || (whole ? heading != word : heading.find(word) == std::string::npos))
          continue;
        if (found) {
          file.reject(fmt::format("has the headings {} and {}; name just one column {}",
                                  in_quotes(headings.cells[*found]), in_quotes(headings.cells[i]),
                                  in_quotes(*words.begin())));
        }
        found = i;
      }
      if (found) return found;
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<LabelRow> read_labels_csv(const std::filesystem::path& path) {
  const InputFile file(path);
  const std::vector<CsvRow> all = parse_csv(text_as_utf8(file.head(file.size())), file);
  std::span rows = all;
  const auto photo_column = [](const CsvRow& row) -> std::optional<size_t> {
    const auto found = std::ranges::find_if(row.cells, is_photo_name);
    return found != row.cells.end() ? std::optional<size_t>(found - row.cells.begin())
                                    : std::nullopt;
  };
  // The headings are the row before the first photo. Any above them are a title.
  const auto first =
      std::ranges::find_if(rows, [&](const CsvRow& row) { return photo_column(row).has_value(); });
  std::optional<size_t> files = first != rows.end() ? photo_column(*first) : std::nullopt;
  std::optional<size_t> labels;
  if (first != rows.begin()) {
    const auto headings = files ? first - 1 : rows.begin();
    labels =
        column_named(*headings, {"label", "class", "category", "synset", "target"}, files, file);
    if (labels && !files)
      files =
          column_named(*headings, {"file", "path", "image", "photo", "name", "id"}, labels, file);
    if (labels || (files && headings == rows.begin())) rows = {headings + 1, rows.end()};
  }
  if (rows.empty()) file.reject("lists no photos");
  const size_t file_column = files.value_or(labels == 0 ? 1 : 0);
  const size_t label_column =
      labels.value_or(file_column + 1 < rows[0].cells.size() ? file_column + 1 : 0);
  std::vector<LabelRow> result;
  for (const CsvRow& row : rows) {
    const auto cell = [&](size_t column) {
      return column < row.cells.size() ? row.cells[column] : "";
    };
    result.push_back(
        {cell(file_column), label_column != file_column ? cell(label_column) : "", row.line});
    if (result.back().file.empty() || result.back().label.empty()) {
      file.reject(fmt::format("line {} must have a file and a label", row.line));
    }
  }
  return result;
}

}  // namespace tenscope::detail
