// Headings, paragraphs and tables, as text or Markdown. Control characters and invalid UTF-8 in
// names never reach either.
#pragma once

#include <cstdint>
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

enum class Tone : uint8_t { plain, good, doubtful, bad };

/// An empty cell is a figure that is absent. A column that has no others is left out.
struct Table {
  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows;
  std::vector<Tone> tones;  ///< one for each row, or none
};

/// Source text, in the pieces between which a line may break.
struct Listing {
  std::string label;
  std::vector<std::string> pieces;
  std::string_view continuation;  ///< ends each line but the last

  /// A piece that is wider than `columns` has a line to itself.
  std::vector<std::string> lines(int columns) const;
};

class Page {
 public:
  virtual ~Page() = default;

  /// Starts a part, after a gap.
  virtual void heading(std::string_view text, Tone tone) = 0;
  /// Starts a part that a reader may pass over. It lasts until the next heading or fold.
  virtual void fold(std::string_view title) = 0;
  /// Wraps between words; later lines are indented as far as `lead` is long.
  virtual void paragraph(std::string_view lead, std::string_view text) = 0;
  /// An entry of a list.
  virtual void item(std::string_view text) = 0;
  /// A paragraph under a label, unless `text` is empty.
  virtual void labelled(std::string_view label, std::string_view text) = 0;
  /// Stays fit to copy and paste.
  virtual void listing(const Listing& listing) = 0;
  void table(const Table& table, int indent = 2) { add_table(table, indent); }
  /// One blank line, however often it is called.
  void gap();

  /// Without a blank line at the end.
  virtual std::string text() const;

 protected:
  virtual void add_table(const Table& table, int indent) = 0;

  std::string text_;
};

/// For a terminal, in 100 columns.
class TextPage : public Page {
 public:
  static constexpr int kWidth = 100;

  explicit TextPage(bool color) : color_(color) {}

  void heading(std::string_view text, Tone tone) override;
  void fold(std::string_view title) override { heading(title, Tone::plain); }
  void paragraph(std::string_view lead, std::string_view text) override;
  void item(std::string_view text) override { paragraph("  - ", text); }
  void labelled(std::string_view label, std::string_view text) override;
  void listing(const Listing& listing) override;

 private:
  void add_table(const Table& table, int indent) override;
  /// Colours the whole lines that were added from `start` on.
  void paint(size_t start, Tone tone, bool bold);

  bool color_;
};

/// GitHub's dialect. Whatever is given stays text.
class MarkdownPage : public Page {
 public:
  void heading(std::string_view text, Tone tone) override;
  void fold(std::string_view title) override;
  void paragraph(std::string_view lead, std::string_view text) override;
  void item(std::string_view text) override;
  void labelled(std::string_view label, std::string_view text) override;
  void listing(const Listing& listing) override;
  /// Short enough for a comment: folds are left out from the last back, then the last lines.
  std::string text() const override;

 private:
  struct Span {
    size_t begin = 0, end = std::string::npos;
  };
  void add_table(const Table& table, int indent) override;
  void end_fold();

  std::vector<Span> folds_;
};

/// With a blank for each control character, and U+FFFD for each byte that is not UTF-8.
std::u32string printable(std::string_view text);

/// The indices of the columns that hold anything.
std::vector<size_t> used_columns(const Table& table);

/// The parts that are not empty.
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

}  // namespace tenscope::detail
