#include "json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <istream>
#include <nlohmann/json.hpp>

#include "file_kind.hpp"
#include "tenscope/detail/input_file.hpp"
#include "tenscope/detail/json_limits.hpp"
#include "tenscope/detail/text.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

constexpr int64_t kMaxFileBytes = 100'000'000;
// Enough for a header of 300,000 tensors, or a million labels.
constexpr JsonLimits kLimits = {.items = 5'000'000};
// Of a list or an object that is gone through, since each part then gets a path of its own.
constexpr size_t kMaxParts = 1'000'000;

// The library allocates to destroy a value that has parts, and ends the program if it cannot. So
// parts go first, and a document is parsed into the place from which this takes it apart.
void take_apart(nlohmann::json& value, int levels_left = 256) noexcept {
  if (!value.is_structured() || levels_left == 0) return;
  for (nlohmann::json& part : value) take_apart(part, levels_left - 1);
  value.clear();
}

void parse_into(nlohmann::json& root, std::string_view text) {
  struct Text : std::streambuf {
    explicit Text(std::string_view all) {
      char* begin = const_cast<char*>(all.data());  // only read
      setg(begin, begin, begin + all.size());
    }
    std::string_view rest() const { return {gptr(), egptr()}; }
  } buffer(text);
  std::istream stream(&buffer);
  stream >> root;
  // A stream is read only to the end of its first value. The strict parser judges what follows.
  if (buffer.rest().find_first_not_of(" \t\r\n") == std::string_view::npos) return;
  take_apart(root);
  root = nlohmann::json::parse(text);
}

}  // namespace

struct Json::Document {
  explicit Document(std::string name) : origin(std::move(name)) {}
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;
  ~Document() { take_apart(root); }

  std::string origin;
  nlohmann::json root;
};

Json Json::parse(std::string_view text, std::string origin) {
  auto document = std::make_shared<Document>(std::move(origin));
  if (const auto excess = json_excess(text, kLimits)) {
    throw InvalidInput(document->origin + " " + *excess);
  }
  try {
    parse_into(document->root, text);
  } catch (const nlohmann::json::parse_error& error) {
    const std::string_view before = text.substr(0, error.byte - 1);
    throw InvalidInput(fmt::format("{} is not valid JSON (line {}, column {})", document->origin,
                                   std::ranges::count(before, '\n') + 1,
                                   before.size() - before.rfind('\n')));
  } catch (const nlohmann::json::out_of_range&) {
    throw InvalidInput(document->origin + " holds a number that is too large");
  }
  if (!document->root.is_object()) throw InvalidInput(document->origin + " is not a JSON object");
  Json json;
  json.value_ = &document->root;
  json.document_ = std::move(document);
  return json;
}

Json Json::read(const std::filesystem::path& path) {
  const InputFile file(path);
  if (file.size() > kMaxFileBytes)
    file.reject("is too large to be a model's JSON file: the limit is 100 MB");
  const std::string text = text_as_utf8(file.head(file.size()));
  const auto kind = recognise_file(std::string_view(text).substr(0, kFileHeadBytes));
  if (kind && !text.starts_with('{')) file.reject("is " + *kind);
  return parse(text, path.string() + ":");
}

Json::operator bool() const { return value_ != nullptr && !value_->is_null(); }
bool Json::is_object() const { return *this && value_->is_object(); }
bool Json::is_list() const { return *this && value_->is_array(); }
bool Json::is_number() const { return *this && value_->is_number(); }

Json Json::child(const nlohmann::json* value, std::string key) const {
  Json json;
  json.document_ = document_;
  json.value_ = value;
  json.key_ = std::move(key);
  return json;
}

Json Json::operator[](std::string_view key) const {
  const std::string name(key);
  // The path is only for messages, and each value below this one gets a copy.
  std::string path = shortened(key_.empty() ? name : key_ + "." + name);
  if (*this && !is_object()) reject("must be an object");
  const bool present = *this && value_->contains(name);
  return child(present ? &value_->at(name) : nullptr, std::move(path));
}

std::vector<std::pair<std::string, Json>> Json::members() const {
  std::vector<std::pair<std::string, Json>> members;
  if (!*this) return members;
  if (!is_object()) reject("must be an object");
  if (value_->size() > kMaxParts) reject(fmt::format("the limit is {} keys", kMaxParts));
  for (auto member = value_->begin(); member != value_->end(); ++member) {
    members.emplace_back(member.key(), (*this)[member.key()]);
  }
  return members;
}

std::vector<Json> Json::items() const {
  if (!is_list()) reject("must be a list");
  if (value_->size() > kMaxParts) reject(fmt::format("the limit is {}", kMaxParts));
  std::vector<Json> items;
  for (const auto& item : *value_) {
    items.push_back(child(&item, fmt::format("{}[{}]", key_, items.size())));
  }
  return items;
}

std::string Json::text() const {
  if (!*this || !value_->is_string()) reject("must be text");
  return value_->get<std::string>();
}

double Json::number() const {
  // Every number that a config gives us ends up in a float.
  if (!is_number() || !std::isfinite(value_->get<float>())) {
    reject("must be a number");
  }
  return value_->get<double>();
}

double Json::positive_number() const {
  if (static_cast<float>(number()) <= 0) reject("must be above 0");
  return number();
}

int64_t Json::integer(int64_t low, int64_t high) const {
  // An unsigned value beyond int64_t reads as a negative one.
  if (*this && value_->is_number_integer()) {
    const auto value = value_->get<int64_t>();
    if (value >= low && value <= high) return value;
  }
  reject(fmt::format("must be a whole number from {} to {}", low, high));
}

bool Json::flag(bool if_absent) const {
  if (!*this) return if_absent;
  if (!value_->is_boolean()) reject("must be true or false");
  return value_->get<bool>();
}

std::string Json::spelling() const {
  if (value_ == nullptr) return "missing";
  if (is_object()) return "an object";
  return is_list() ? fmt::format("a list of {}", value_->size()) : value_->dump();
}

void Json::reject(std::string_view rule) const {
  throw InvalidInput(fmt::format("{} {} is {}, but {}", document_ ? document_->origin : "JSON:",
                                 in_quotes(key_), shortened(spelling()), rule));
}

std::string json_string(std::string_view text) {
  return nlohmann::json(std::string(text))
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace tenscope::detail
