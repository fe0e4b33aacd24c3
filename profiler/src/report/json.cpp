// Writing a report as JSON.
#include "report/json.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "report/abridge.hpp"
#include "report/fields.hpp"

namespace tenscope {
namespace {

using Json = nlohmann::ordered_json;

// Out of line, so that the library's code is compiled once and not for every field.
[[gnu::noinline]] Json& add_member(Json& object, std::string_view name) {
  return object[std::string(name)];
}
[[gnu::noinline]] Json& add_element(Json& array) { return array.emplace_back(); }

template <class T>
[[gnu::noinline]] void write(const T& value, Json& json) {
  if constexpr (detail::kIsA<T, std::optional>) {
    if (value) write(*value, json);
  } else if constexpr (detail::kIsA<T, std::vector>) {
    json = Json::array();
    for (const auto& element : value) write(element, add_element(json));
  } else if constexpr (std::is_floating_point_v<T>) {
    if (std::isfinite(value)) json = value;
  } else if constexpr (std::is_integral_v<T> || std::is_same_v<T, std::string>) {
    json = value;
  } else {
    detail::for_each_field(value, [&](std::string_view name, const auto& member) {
      if constexpr (detail::kIsSaved<decltype(member)>) write(member, add_member(json, name));
    });
  }
}

template <class T>
Json json_of(const T& value) {
  Json json;
  write(value, json);
  return json;
}

std::string on_one_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// Indented, but a list of numbers takes one line, and so does each row of a result's tables.
void append_indented(std::string& text, const Json& json, size_t depth, bool is_row) {
  if (is_row || !json.is_structured() || json.empty() ||
      (json.is_array() && !json.front().is_structured() && !json.front().is_string())) {
    text += on_one_line(json);
    return;
  }
  const char* separator = json.is_array() ? "[\n" : "{\n";
  for (auto item = json.begin(); item != json.end(); ++item, separator = ",\n") {
    text.append(separator).append(2 * depth + 2, ' ');
    if (json.is_object()) text.append("\"").append(item.key()).append("\": ");
    append_indented(text, *item, depth + 1, json.is_array() && depth > 2);
  }
  text.append("\n").append(2 * depth, ' ').append(json.is_array() ? "]" : "}");
}

}  // namespace

std::string to_full_json(const Report& report) {
  std::string text;
  append_indented(text, json_of(report), 0, false);
  return text + "\n";
}

std::string to_json(const Report& report) { return to_full_json(detail::abridged(report)); }

std::string detail::compact_json(const Report& report) {
  return on_one_line(json_of(abridged(report)));
}
std::string detail::compact_json(const std::string& text) { return on_one_line(json_of(text)); }
std::string detail::compact_json(const std::optional<double>& number) {
  return on_one_line(json_of(number));
}
std::string detail::compact_json(const std::vector<std::string>& texts) {
  return on_one_line(json_of(texts));
}

}  // namespace tenscope
