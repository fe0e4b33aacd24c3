#include "report/json.hpp"

#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "report/fields.hpp"
#include "report/load_limits.hpp"
#include "report/unicode.hpp"
#include "tenscope/detail/json_limits.hpp"
#include "tenscope/detail/text.hpp"
#include "tenscope/error.hpp"

namespace tenscope {
namespace {

using Json = nlohmann::ordered_json;

template <class T, template <class...> class Template>
constexpr bool kIsA = false;
template <class... Arguments, template <class...> class Template>
constexpr bool kIsA<Template<Arguments...>, Template> = true;

template <class T>
constexpr bool kIsSaved = !kIsA<std::remove_cvref_t<T>, std::shared_ptr>;

// Out of line, so that the library's code is compiled once and not for every field.
[[gnu::noinline]] Json& add_member(Json& object, std::string_view name) {
  return object[std::string(name)];
}
[[gnu::noinline]] Json& add_element(Json& array) { return array.emplace_back(); }

template <class T>
[[gnu::noinline]] void write(const T& value, Json& json) {
  if constexpr (kIsA<T, std::optional>) {
    if (value) write(*value, json);
  } else if constexpr (kIsA<T, std::vector>) {
    json = Json::array();
    for (const auto& element : value) write(element, add_element(json));
  } else if constexpr (std::is_floating_point_v<T>) {
    if (std::isfinite(value)) json = value;
  } else if constexpr (std::is_integral_v<T> || std::is_same_v<T, std::string>) {
    json = value;
  } else {
    detail::for_each_field(value, [&](std::string_view name, const auto& member) {
      if constexpr (kIsSaved<decltype(member)>) write(member, add_member(json, name));
    });
  }
}

/// A value in the document, and the way to it.
struct Place {
  const Json& json;
  /// What the document's lists may still take. "{}" is short, but stands for a whole result.
  size_t& room_bytes;
  const Place* parent = nullptr;
  std::string_view name;  // empty for an element of an array
  size_t index = 0;

  Place below(const Json& value, std::string_view key, size_t position = 0) const {
    return {value, room_bytes, this, key, position};
  }

  std::string path() const {
    if (parent == nullptr) return "";
    const std::string above = parent->path();
    if (name.empty()) return fmt::format("{}[{}]", above, index);
    return above.empty() ? std::string(name) : fmt::format("{}.{}", above, name);
  }

  [[gnu::noinline]] void expect(bool holds, std::string_view wanted) const {
    if (holds) return;
    const std::string found = json.is_number() ? json.dump() : json.type_name();
    throw InvalidInput(fmt::format("{} should be {}, but is {}", in_quotes(path()), wanted, found));
  }

  [[gnu::noinline]] void take_room(size_t bytes) const {
    if (bytes > room_bytes) {
      throw InvalidInput(fmt::format("the report's lists take over {} MiB, with {}",
                                     detail::LoadLimits::now().list_bytes >> 20,
                                     in_quotes(path())));
    }
    room_bytes -= bytes;
  }
};

[[gnu::noinline]] const Json* find_member(const Json& object, std::string_view name) {
  const auto member = object.find(std::string(name));
  return member != object.end() ? &*member : nullptr;
}

/// Tools that rewrite JSON may turn 4 into 4.0.
template <class Integer>
Integer read_integer(const Place& place) {
  const Json& json = place.json;
  place.expect(json.is_number(), "an integer");
  if (json.is_number_float()) {
    const auto value = json.get<double>();
    const double limit = -static_cast<double>(std::numeric_limits<Integer>::min());
    place.expect(value == std::floor(value) && std::abs(value) < limit, "an integer");
    return static_cast<Integer>(value);
  }
  place.expect(json.is_number_unsigned() ? std::in_range<Integer>(json.get<uint64_t>())
                                         : std::in_range<Integer>(json.get<int64_t>()),
               "a smaller integer");
  return json.get<Integer>();
}

/// A member that is missing or null keeps its default, but a null number is NaN again.
template <class T>
[[gnu::noinline]] void read(const Place& place, T& value) {
  const Json& json = place.json;
  if (json.is_null()) {
    if constexpr (std::is_floating_point_v<T>) value = NAN;
    return;
  }
  if constexpr (kIsA<T, std::optional>) {
    read(place, value.emplace());
  } else if constexpr (kIsA<T, std::vector>) {
    place.expect(json.is_array(), "an array");
    place.take_room(json.size() * sizeof(typename T::value_type));
    value.resize(json.size());
    for (size_t i = 0; i < value.size(); ++i) read(place.below(json[i], "", i), value[i]);
  } else if constexpr (std::is_same_v<T, std::string>) {
    place.expect(json.is_string(), "text");
    value = json.get<std::string>();
  } else if constexpr (std::is_same_v<T, bool>) {
    place.expect(json.is_boolean(), "true or false");
    value = json.get<bool>();
  } else if constexpr (std::is_integral_v<T>) {
    value = read_integer<T>(place);
  } else if constexpr (std::is_floating_point_v<T>) {
    place.expect(json.is_number(), "a number");
    value = json.get<double>();
  } else {
    place.expect(json.is_object(), "an object");
    detail::for_each_field(value, [&](std::string_view name, auto& member) {
      if constexpr (kIsSaved<decltype(member)>) {
        if (const Json* found = find_member(json, name)) read(place.below(*found, name), member);
      }
    });
  }
}

Json parse(const std::string& text, int64_t most_items) {
  if (text.find_first_not_of(" \t\r\n") == std::string::npos) {
    throw InvalidInput("not a tenscope report: it is empty");
  }
  // The library finds a key by going through those before it.
  if (const auto excess = detail::json_excess(text, {.items = most_items, .keys = 1000})) {
    throw InvalidInput("not a tenscope report: it " + *excess);
  }
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    if (error.byte > text.size()) throw InvalidInput("the JSON is cut short");
    throw InvalidInput(fmt::format("not valid JSON, at byte {}", error.byte));
  } catch (const Json::out_of_range&) {
    throw InvalidInput("the JSON holds a number that is too large");
  }
}

template <class T>
std::string dump(const T& value, int indent) {
  Json json;
  write(value, json);
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

std::string to_json(const Report& report) { return dump(report, 2) + "\n"; }

std::string detail::compact_json(const Report& report) { return dump(report, -1); }
std::string detail::compact_json(const std::string& text) { return dump(text, -1); }
std::string detail::compact_json(const std::vector<std::string>& texts) { return dump(texts, -1); }

Report report_from_json(std::string_view text) {
  const auto limits = detail::LoadLimits::now();
  const Json json = parse(detail::json_as_utf8(text), limits.items);
  const Json* version = find_member(json, "schema_version");
  if (version == nullptr) throw InvalidInput("not a tenscope report: it has no \"schema_version\"");
  size_t room_bytes = limits.list_bytes;
  const Place root{json, room_bytes};
  Report report;
  const int number = read_integer<int>(root.below(*version, "schema_version"));
  if (number > report.schema_version) {
    throw InvalidInput(fmt::format("the report has schema version {}, but this tenscope reads {}",
                                   number, report.schema_version));
  }
  const Json* results = find_member(json, "results");
  if (number < 1 || results == nullptr || !results->is_array()) {
    throw InvalidInput("not a tenscope report: it has no \"results\" of schema version 1");
  }
  read(root, report);
  return report;
}

}  // namespace tenscope
