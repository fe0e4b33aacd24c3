// Reading a report from JSON. Values go straight into the report and no document is built, so the
// memory that this takes is that of the report itself.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "report/fields.hpp"
#include "report/migration.hpp"
#include "tenscope/detail/text.hpp"
#include "tenscope/error.hpp"

namespace tenscope {
namespace {

/// A number, text, flag or null; or an empty array or object, which stands for the start of one.
using Token = nlohmann::ordered_json;

/// A member or element of the report, whatever its type. With no `value`, what comes is ignored.
struct Slot {
  void* value = nullptr;
  /// Returns what the token should have been, or null if it was taken.
  const char* (*assign)(void* value, const Token& token) = nullptr;
  /// The member of that name, or a new element.
  Slot (*inner)(void* value, std::string_view key) = nullptr;
  size_t bytes = 0;
};

/// Tools that rewrite JSON may turn 4 into 4.0.
template <class Integer>
const char* assign_integer(Integer& value, const Token& token) {
  if (!token.is_number()) return "an integer";
  if (token.is_number_float()) {
    const auto number = token.get<double>();
    const double limit = -static_cast<double>(std::numeric_limits<Integer>::min());
    if (number != std::floor(number) || std::abs(number) >= limit) return "an integer";
  } else if (token.is_number_unsigned() ? !std::in_range<Integer>(token.get<uint64_t>())
                                        : !std::in_range<Integer>(token.get<int64_t>())) {
    return "a smaller integer";
  }
  value = token.get<Integer>();
  return nullptr;
}

/// A member that is missing or null keeps its default, but a null number is NaN again.
template <class T>
const char* assign_token(void* place, const Token& token) {
  T& value = *static_cast<T*>(place);
  if (token.is_null()) {
    if constexpr (std::is_floating_point_v<T>) value = NAN;
  } else if constexpr (detail::kIsA<T, std::optional>) {
    return assign_token<typename T::value_type>(&value.emplace(), token);
  } else if constexpr (detail::kIsA<T, std::vector>) {
    if (!token.is_array()) return "an array";
    value.clear();
  } else if constexpr (std::is_same_v<T, std::string>) {
    if (!token.is_string()) return "text";
    value = token.get<std::string>();
  } else if constexpr (std::is_same_v<T, bool>) {
    if (!token.is_boolean()) return "true or false";
    value = token.get<bool>();
  } else if constexpr (std::is_integral_v<T>) {
    return assign_integer(value, token);
  } else if constexpr (std::is_floating_point_v<T>) {
    if (!token.is_number()) return "a number";
    value = token.get<double>();
  } else if (!token.is_object()) {
    return "an object";
  }
  return nullptr;
}

template <class T>
Slot inner_slot(void* place, std::string_view key);

template <class T>
Slot slot_of(T& value) {
  return {&value, assign_token<T>, inner_slot<T>, sizeof(T)};
}

template <class T>
Slot inner_slot(void* place, [[maybe_unused]] std::string_view key) {
  [[maybe_unused]] T& value = *static_cast<T*>(place);
  Slot found;
  if constexpr (detail::kIsA<T, std::optional>) {
    found = inner_slot<typename T::value_type>(&*value, key);
  } else if constexpr (detail::kIsA<T, std::vector>) {
    found = slot_of(value.emplace_back());
  } else if constexpr (std::is_aggregate_v<T>) {
    detail::for_each_field(value, [&](std::string_view name, auto& member) {
      if constexpr (detail::kIsSaved<decltype(member)>) {
        if (name == key) found = slot_of(member);
      }
    });
  }
  return found;
}

class ReportReader final : public nlohmann::json_sax<Token> {
 public:
  /// "{}" is short, but stands for a whole result. No real report is much larger than its text.
  explicit ReportReader(size_t text_bytes)
      : text_bytes_(text_bytes), most_list_bytes_(std::max(size_t{256} << 20, 2 * text_bytes)) {}

  /// A value of the wrong type is told last, since another version may well have other types.
  Report finish() {
    if (!has_version_) throw InvalidInput("not a tenscope report: it has no \"schema_version\"");
    if (const int known = Report().schema_version; report_.schema_version > known) {
      throw InvalidInput(fmt::format("the report has schema version {}, but this tenscope reads {}",
                                     report_.schema_version, known));
    }
    if (report_.schema_version < 1 || !has_results_) {
      throw InvalidInput("not a tenscope report: it has no \"results\" of schema version 1");
    }
    if (!first_error_.empty()) throw InvalidInput(first_error_);
    return std::move(report_);
  }

  bool null() override { return take(nullptr); }
  bool boolean(bool value) override { return take(value); }
  bool number_integer(number_integer_t value) override { return take(value); }
  bool number_unsigned(number_unsigned_t value) override { return take(value); }
  bool number_float(number_float_t value, const string_t&) override { return take(value); }
  bool string(string_t& value) override { return take(std::move(value)); }
  bool binary(binary_t&) override { return false; }
  bool start_object(size_t) override { return take(object_start_); }
  bool start_array(size_t) override { return take(array_start_); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(string_t& name) override {
    open_.back().key = name;
    return true;
  }

  bool parse_error(size_t byte, const std::string&, const Token::exception& error) override {
    if (dynamic_cast<const Token::out_of_range*>(&error) != nullptr) {
      throw InvalidInput("the JSON holds a number that is too large");
    }
    if (byte > text_bytes_) throw InvalidInput("the JSON is cut short");
    throw InvalidInput(fmt::format("not valid JSON, at byte {}", byte));
  }

 private:
  static constexpr size_t kMostLevels = 64;

  struct Open {
    Slot slot;
    bool is_array = false;
    std::string key;
    size_t elements = 0;
  };

  bool take(const Token& token) {
    if (open_.size() == 1 && !open_[0].is_array) {
      has_version_ |= open_[0].key == "schema_version" && !token.is_null();
      has_results_ |= open_[0].key == "results" && token.is_array();
    }
    Slot slot = open_.empty() ? slot_of(report_) : next_slot(open_.back());
    if (const char* wanted = slot.value != nullptr ? slot.assign(slot.value, token) : nullptr) {
      slot = {};
      if (first_error_.empty()) {
        first_error_ = fmt::format("{} should be {}, but is {}", in_quotes(path()), wanted,
                                   token.is_number() ? token.dump() : token.type_name());
      }
    }
    if (!token.is_structured()) return true;
    if (open_.size() == kMostLevels) {
      throw InvalidInput(
          fmt::format("not a tenscope report: it is nested over {} levels deep", kMostLevels));
    }
    open_.push_back({slot, token.is_array()});
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  Slot next_slot(Open& parent) {
    ++parent.elements;
    if (parent.slot.value == nullptr) return {};
    const Slot slot = parent.slot.inner(parent.slot.value, parent.key);
    if (parent.is_array) list_bytes_ += slot.bytes;
    if (list_bytes_ > most_list_bytes_) {
      throw InvalidInput(fmt::format("the report's lists take over {} MiB, with {}",
                                     most_list_bytes_ >> 20, in_quotes(path())));
    }
    return slot;
  }

  std::string path() const {
    std::string text;
    for (const Open& part : open_) {
      text += part.is_array ? fmt::format("[{}]", part.elements - 1)
                            : fmt::format("{}{}", text.empty() ? "" : ".", part.key);
    }
    return text;
  }

  const Token object_start_ = Token::object();
  const Token array_start_ = Token::array();
  size_t text_bytes_;
  size_t most_list_bytes_;
  size_t list_bytes_ = 0;
  Report report_;
  std::vector<Open> open_;
  bool has_version_ = false, has_results_ = false;
  std::string first_error_;
};

}  // namespace

Report report_from_json(std::string_view text) {
  // Only a text that needs it is copied.
  std::string converted;
  if (!text.starts_with('{') || text.substr(1).starts_with('\0')) {
    converted = detail::text_as_utf8(text);
    text = converted;
  }
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) {
    throw InvalidInput("not a tenscope report: it is empty");
  }
  ReportReader reader(text.size());
  Token::sax_parse(text, &reader);
  Report report = reader.finish();
  detail::migrate(report);
  return report;
}

}  // namespace tenscope
