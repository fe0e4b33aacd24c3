// JSON that a user handed us. Whatever is wrong with it is reported by file and key.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tenscope::detail {

/// A value in a document, or the absence of one. Accessors throw `InvalidInput` for a wrong type.
class Json {
 public:
  /// Absent.
  Json() = default;

  /// Parses an object. `origin` starts every message, as in "config.json:".
  static Json parse(std::string_view text, std::string origin);
  /// Reads an object from a file in UTF-8 or UTF-16, with or without a byte order mark.
  static Json read(const std::filesystem::path& path);

  /// False for a value that is missing or null.
  explicit operator bool() const;
  bool is_object() const;
  bool is_list() const;
  bool is_number() const;

  /// A member of this object. The members of an absent value are absent.
  Json operator[](std::string_view key) const;
  /// This value, or `other` if this one is absent.
  Json otherwise(const Json& other) const { return *this ? *this : other; }
  std::vector<std::pair<std::string, Json>> members() const;
  std::vector<Json> items() const;

  std::string text() const;
  double number() const;
  double positive_number() const;
  int64_t integer(int64_t low = 0, int64_t high = INT64_MAX) const;
  bool flag(bool if_absent) const;

  /// The value as JSON spells it, or its kind if it has parts.
  std::string spelling() const;
  /// Throws `<origin> "<key>" is <spelling>, but <rule>`.
  [[noreturn]] void reject(std::string_view rule) const;

 private:
  struct Document;
  Json child(const nlohmann::json* value, std::string key) const;

  std::shared_ptr<const Document> document_;
  const nlohmann::json* value_ = nullptr;
  std::string key_;
};

std::string json_string(std::string_view text);

}  // namespace tenscope::detail
