#pragma once

#include <cstdint>
#include <string_view>

namespace tenscope::testing::ptx {

/// PTX text as words, strings and single punctuation marks, without its comments. An opcode with
/// its modifiers is one word, and each directive is one.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) { advance(); }

  bool at_end() const { return token_.empty(); }
  int line() const { return line_; }
  std::string_view peek() const { return token_; }

  std::string_view next();
  /// Goes past the next token if it is this one.
  bool accept(std::string_view token);
  void expect(std::string_view token);
  void skip_past(std::string_view token);
  /// An integer, which may be negative, or the bits of a float such as `0f3F800000`.
  uint64_t number();

  [[noreturn]] void fail(std::string_view expected) const;

 private:
  void skip_blanks_and_comments();
  void advance();

  std::string_view rest_;
  std::string_view token_;
  int line_ = 1;
};

}  // namespace tenscope::testing::ptx
