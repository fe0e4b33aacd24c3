#include "tenscope/detail/json_limits.hpp"

#include <fmt/core.h>

#include "units.hpp"

namespace tenscope::detail {
namespace {

// The JSON library copies values recursively.
constexpr size_t kMostLevels = 64;

size_t closing_quote(std::string_view text, size_t opening) {
  size_t at = opening + 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return at;
}

}  // namespace

std::optional<std::string> json_excess(std::string_view text, const JsonLimits& limits) {
  size_t level = 0;
  int64_t items = 0;  // each comes after a bracket, a colon or a comma
  for (size_t at = 0; at < text.size(); ++at) {
    switch (text[at]) {
      case '"':
        at = closing_quote(text, at);
        continue;
      case '{':
      case '[':
        if (level == kMostLevels) return fmt::format("is nested over {} levels deep", kMostLevels);
        ++level;
        break;
      case '}':
      case ']':
        level -= level > 0 ? 1 : 0;
        continue;
      case ':':
      case ',':
        break;
      default:
        continue;
    }
    if (++items > limits.items) {
      return fmt::format("has over {} keys and values", format_count(limits.items));
    }
  }
  return std::nullopt;
}

}  // namespace tenscope::detail
