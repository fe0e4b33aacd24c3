#include "host/text_files.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <memory>

namespace tenscope::detail {

std::optional<std::string> read_text(const std::filesystem::path& path, size_t most_bytes) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) return {};
  std::string text;
  if (struct stat status{}; ::fstat(::fileno(file.get()), &status) == 0) {
    text.reserve(std::min<size_t>(status.st_size, most_bytes));
  }
  std::array<char, 4096> buffer;
  while (text.size() < most_bytes) {
    const size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get());
    text.append(buffer.data(), count);
    if (count < buffer.size()) break;
  }
  if (std::ferror(file.get()) != 0) return {};
  return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  const size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::optional<int64_t> leading_integer(std::string_view text, int64_t most) {
  text = trim(text);
  int64_t value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc{}) return {};
  if (value < 0 || value > most) return {};
  return value;
}

std::optional<int64_t> read_integer(const std::filesystem::path& path) {
  return leading_integer(read_text(path).value_or(""));
}

std::optional<std::string_view> value_of(std::string_view text, std::string_view key) {
  for (std::string_view line : split(text, '\n')) {
    if (!line.starts_with(key)) continue;
    line.remove_prefix(key.size());
    if (line.find_first_of(": \t") != 0) continue;
    line = trim(line);
    return line.starts_with(':') ? trim(line.substr(1)) : line;
  }
  return {};
}

std::optional<int64_t> integer_of(std::string_view text, std::string_view key, int64_t most) {
  return leading_integer(value_of(text, key).value_or(""), most);
}

}  // namespace tenscope::detail
