#include "values.hpp"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "tenscope/error.hpp"

namespace tenscope::cli {
namespace {

[[noreturn]] void reject(std::string_view flag, std::string_view text, std::string_view wanted) {
  throw InvalidInput(fmt::format("{} takes {}, not {}", flag, wanted, in_quotes(text)));
}

std::string_view trimmed(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

template <class Number>
std::optional<Number> to_number(std::string_view text) {
  text = trimmed(text);
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) return {};
  return value;
}

std::optional<Shape> to_shape(std::string_view text) {
  Shape shape;
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(text.find_first_of("xX", begin), text.size());
    const auto size = to_number<int64_t>(text.substr(begin, end - begin));
    if (!size || shape.rank() == Shape::kMaxRank) return {};
    shape.push_back(*size);
    begin = end + 1;
  }
  return shape;
}

}  // namespace

std::vector<std::string> parse_list(std::string_view flag, std::string_view text) {
  std::vector<std::string> items;
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(text.find(',', begin), text.size());
    const std::string_view item = trimmed(text.substr(begin, end - begin));
    if (!item.empty()) items.emplace_back(item);
    begin = end + 1;
  }
  if (items.empty()) reject(flag, text, "one value or several with commas between");
  return items;
}

template <class Number>
Number parse_number(std::string_view flag, std::string_view text) {
  if (const auto value = to_number<Number>(text)) return *value;
  if constexpr (std::is_integral_v<Number>) {
    reject(flag, text, fmt::format("a whole number up to {}", std::numeric_limits<Number>::max()));
  }
  reject(flag, text, "a number");
}

template int parse_number(std::string_view, std::string_view);
template int64_t parse_number(std::string_view, std::string_view);
template double parse_number(std::string_view, std::string_view);

template <class Number>
Number parse_listed_number(std::string_view flag, std::string_view text) {
  if (const auto value = to_number<Number>(text)) return *value;
  if (to_number<double>(text)) return parse_number<Number>(flag, text);
  reject(flag, text, "a whole number, or a list such as 1,2,4,8");
}

template int parse_listed_number(std::string_view, std::string_view);
template int64_t parse_listed_number(std::string_view, std::string_view);

std::string parse_path(const std::string& text) {
  if (!text.starts_with('~')) return text;
  const size_t end = std::min(text.find('/'), text.size());
  const std::string user = text.substr(1, end - 1);
  const char* home = user.empty() ? std::getenv("HOME") : nullptr;
  if (home == nullptr) {
    const passwd* entry = user.empty() ? ::getpwuid(::getuid()) : ::getpwnam(user.c_str());
    if (entry == nullptr) return text;
    home = entry->pw_dir;
  }
  return home + text.substr(end);
}

Size2d parse_size(std::string_view flag, std::string_view text) {
  const size_t cross = text.find_first_of("xX");
  const auto height = to_number<int>(text.substr(0, cross));
  const auto width =
      cross == std::string_view::npos ? height : to_number<int>(text.substr(cross + 1));
  if (!height || !width) reject(flag, text, "a size such as 224 or 224x320");
  return {*height, *width};
}

ShapeLists parse_shape_lists(std::string_view flag, std::string_view text) {
  constexpr std::string_view kWanted = "a name and up to eight sizes, such as input_ids=1x128";
  // A name may hold commas if it is the only one.
  const size_t whole = std::ranges::count(text, '=') == 1 ? text.find('=') : 0;
  std::vector<std::string> items = parse_list(flag, text.substr(whole));
  items[0].insert(0, text.substr(0, whole));
  ShapeLists lists;
  std::vector<Shape>* list = nullptr;
  for (std::string_view item : items) {
    if (const size_t equals = item.rfind('='); equals != std::string_view::npos && equals > 0) {
      list = &(lists[std::string(trimmed(item.substr(0, equals)))] = {});
      item.remove_prefix(equals + 1);
    }
    const std::optional<Shape> shape = to_shape(item);
    if (list == nullptr || !shape) reject(flag, text, kWanted);
    list->push_back(*shape);
  }
  return lists;
}

std::vector<NamedShapes> shape_sets_of(const ShapeLists& lists) {
  const auto is_whole = [](const std::vector<Shape>& shapes) { return shapes[0].rank() > 1; };
  std::vector<NamedShapes> sets(1);
  for (const auto& [name, shapes] : lists) {
    if (!is_whole(shapes) || shapes.size() == 1) continue;
    if (sets.size() > 1 && sets.size() != shapes.size()) {
      throw InvalidInput(fmt::format("--shape gives {} shapes for {}, but {} for another input",
                                     shapes.size(), in_quotes(name), sets.size()));
    }
    sets.resize(shapes.size());
    for (size_t i = 0; i < sets.size(); ++i) sets[i][name] = shapes[i];
  }
  for (const auto& [name, shapes] : lists) {
    if (is_whole(shapes) && shapes.size() > 1) continue;
    std::vector<NamedShapes> product;
    for (const NamedShapes& set : sets) {
      for (const Shape& shape : shapes) product.emplace_back(set)[name] = shape;
    }
    sets = std::move(product);
  }
  return sets;
}

double parse_rate(std::string_view flag, std::string_view text) {
  const auto rate = to_number<double>(text.substr(0, text.size() - (text.ends_with("/s") ? 2 : 0)));
  if (!rate) reject(flag, text, "requests a second, such as 40 or 40,80");
  return *rate;
}

int64_t parse_bytes(std::string_view flag, std::string_view text) {
  const size_t split = std::min(text.find_first_not_of("0123456789. "), text.size());
  const std::optional<double> count = to_number<double>(text.substr(0, split));
  const std::string unit = lowercase(std::string(trimmed(text.substr(split))));
  double factor = unit.empty() || unit == "b" ? 1 : 0;
  double power = 0;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    ++power;
    if (unit == prefix || unit == prefix + "i" || unit == prefix + "ib")
      factor = std::pow(1024, power);
    if (unit == prefix + "b") factor = std::pow(1000, power);
  }
  if (!count || factor == 0 || *count * factor >= 0x1p63) {
    reject(flag, text, "an amount such as 512MiB or 2GB");
  }
  return std::llround(*count * factor);
}

double parse_ratio(std::string_view flag, std::string_view text) {
  const size_t slash = text.find('/');
  const auto value = parse_number<double>(flag, text.substr(0, slash));
  return slash == text.npos ? value : value / parse_number<double>(flag, text.substr(slash + 1));
}

std::array<float, 3> parse_channels(std::string_view flag, std::string_view text) {
  const std::vector<std::string> items = parse_list(flag, text);
  if (items.size() != 1 && items.size() != 3) {
    throw InvalidInput(fmt::format("{} takes one number or three, not {}", flag, in_quotes(text)));
  }
  std::array<float, 3> values{};
  for (size_t c = 0; c < values.size(); ++c)
    values[c] = static_cast<float>(parse_ratio(flag, items[c % items.size()]));
  return values;
}

Preprocessing::Filter parse_filter(std::string_view flag, std::string_view text) {
  using enum Preprocessing::Filter;
  for (const auto& [name, filter] : {std::pair{"nearest", nearest},
                                     {"bilinear", bilinear},
                                     {"bicubic", bicubic},
                                     {"lanczos", lanczos}}) {
    if (lowercase(std::string(text)) == name) return filter;
  }
  throw InvalidInput(
      fmt::format("{} takes nearest, bilinear, bicubic or lanczos, not {}", flag, in_quotes(text)));
}

bool is_fraction(std::string_view text) {
  const auto value = to_number<double>(text);
  return value > 0 && value < 1;
}

double parse_percentile(std::string_view flag, std::string_view text) {
  // Through its digits, since 100 times 0.57 is not 57.
  if (is_fraction(text))
    return *to_number<double>(fmt::format("{:.12f}e2", *to_number<double>(text)));
  std::string_view number = trimmed(text);
  if (number.starts_with('p') || number.starts_with('P')) number.remove_prefix(1);
  if (number.ends_with('%')) number.remove_suffix(1);
  if (const auto value = to_number<double>(number)) return *value;
  reject(flag, text, "a percentile such as 99 or p95");
}

std::string lowercase(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

}  // namespace tenscope::cli
