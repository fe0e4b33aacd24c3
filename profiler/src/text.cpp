#include "tenscope/detail/text.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "tenscope/report.hpp"

namespace tenscope {

std::string in_quotes(std::string_view text) {
  return fmt::format("{:?}", detail::shortened(text));
}

std::string shell_word(std::string_view text) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
  if (!text.empty() && text.find_first_not_of(kPlain) == text.npos) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

namespace detail {
namespace {

std::string utf16_to_utf8(std::string_view bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) throw Unavailable("iconv cannot read UTF-16");
  const std::unique_ptr<void, int (*)(iconv_t)> owner(converter, iconv_close);
  std::string text(bytes.size() / 2 * 3, '\0');
  char* in = const_cast<char*>(bytes.data());  // only read
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  text.resize(text.size() - out_left);
  return text;
}

}  // namespace

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (c == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

std::string shortened(std::string_view text) {
  size_t length = 300;
  if (text.size() <= length) return std::string(text);
  // Not in the middle of a character of UTF-8.
  while (length > 0 && (text[length] & 0xC0) == 0x80) --length;
  return std::string(text.substr(0, length)) + "...";
}

std::string escaped(std::string_view text) {
  const std::string quoted = in_quotes(text);
  return quoted.substr(1, quoted.size() - 2);
}

std::string string_literal(std::string_view text) { return fmt::format("{:?}", text); }

std::string some_in_quotes(const std::vector<std::string>& names) {
  constexpr size_t kShown = 3;
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), kShown); ++i) {
    if (i > 0) text += i + 1 == names.size() ? " and " : ", ";
    text += in_quotes(names[i]);
  }
  return names.size() > kShown ? fmt::format("{} and {} more", text, names.size() - kShown) : text;
}

std::string text_as_utf8(std::string_view bytes) {
  // JSON and CSV start with an ASCII character, which in UTF-16 has a zero byte.
  const bool big_endian = bytes.starts_with("\xFE\xFF") || bytes.starts_with('\0');
  const bool little_endian = bytes.starts_with("\xFF\xFE") || (bytes.size() > 1 && bytes[1] == 0);
  std::string text = big_endian || little_endian
                         ? utf16_to_utf8(bytes, big_endian ? "UTF-16BE" : "UTF-16LE")
                         : std::string(bytes);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

}  // namespace detail
}  // namespace tenscope
