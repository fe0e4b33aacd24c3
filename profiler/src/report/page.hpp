// Text laid out in 100 columns. Control characters and invalid UTF-8 in names never reach it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenscope::detail {

struct Column {
  enum class Holds : uint8_t {
    numbers,  ///< to the right
    text,     ///< to the left, and shortened in the middle if the table is too wide
  };
  std::string heading;
  Holds holds = Holds::numbers;
  /// If the table is too wide, columns are left out, from the highest of these down. 0 stays.
  int dispensable = 0;
};

/// An empty cell is a figure that is absent. A column that has no others is left out.
struct Table {
  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows;
};

class Page {
 public:
  static constexpr int width = 100;

  /// Wraps between words; later lines are indented as far as `lead` is long.
  void paragraph(std::string_view lead, std::string_view text);
  /// A paragraph under a label of a fixed width, unless `text` is empty.
  void labelled(std::string_view label, std::string_view text);
  void table(const Table& table, int indent = 2);
  /// One blank line, however often it is called.
  void gap();

  /// Without a blank line at the end.
  std::string text() const;

 private:
  std::string text_;
};

/// The parts that are not empty.
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

}  // namespace tenscope::detail
