// A table of photos and their labels, as a spreadsheet saves it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tenscope::detail {

struct LabelRow {
  std::string file;
  std::string label;
  int64_t line = 0;
};

/// Commas, semicolons or tabs part the cells. Headings say which columns to take; without any they
/// are the first two. Throws `InvalidInput` if there are no rows, or one lacks a cell.
std::vector<LabelRow> read_labels_csv(const std::filesystem::path& path);

}  // namespace tenscope::detail
