// Changes that keep JSON and protobuf well formed, so that inputs get past the syntax.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming): the name is libFuzzer's.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

namespace {

// Each is followed by a blank.
constexpr std::string_view kIntegers =
    "0 1 -1 2 3 1000 65536 2147483647 -2147483648 4294967296 4503599627370496 9223372036854775807 "
    "-9223372036854775808 null ";
constexpr std::string_view kFractions =
    "0.0 -0.0 -1.0 0.5 1e-320 1e-30 1e18 1e38 1e308 -1e308 null ";
constexpr std::string_view kTexts =
    R"("" "\n" "\u0000" "</script>" "\u4e2d\ud83e\udda9" "a..b" "{}" )";
constexpr std::string_view kOthers = R"(null true false 0 1.5 "" [] {} [{}] [null] [0,0] )";

// Mostly of the type that `old` has, since a wrong type ends the reading.
std::string_view awkward_value(std::string_view old, std::minstd_rand& random) {
  std::string_view values = old.find_first_of(".e") == std::string::npos ? kIntegers : kFractions;
  if (old.starts_with('"')) values = kTexts;
  if (old.find_first_of("[tf") == 0) values = old[0] == '[' ? "[] null " : "true false ";
  if (old == "null") values = "null 1 ";
  if (random() % 32 == 0) values = kOthers;
  for (auto skip = random() % std::ranges::count(values, ' '); skip > 0; --skip) {
    values.remove_prefix(values.find(' ') + 1);
  }
  return values.substr(0, values.find(' '));
}

// Changes of single bytes rarely leave JSON valid, so this replaces a whole value that has no
// parts, or a list of such values.
void replace_a_value(std::string& json, std::minstd_rand& random) {
  const size_t separator = json.find_first_of(":[", random() % json.size());
  if (separator == std::string::npos) return;
  const size_t begin = json.find_first_not_of(" \n", separator + 1);
  if (begin == std::string::npos || json[begin] == '{') return;
  const bool enclosed = json[begin] == '"' || json[begin] == '[';
  const size_t end = enclosed ? json.find(json[begin] == '[' ? ']' : '"', begin + 1)
                              : json.find_first_of(",]}", begin);
  if (end == std::string::npos) return;
  const std::string old = json.substr(begin, end - begin + (enclosed ? 1 : 0));
  if (old.find_first_of("[{", 1) != std::string::npos) return;
  json.replace(begin, old.size(), awkward_value(old, random));
}

std::optional<uint64_t> take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes[0]);
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

struct Field {
  enum Encoding : uint8_t { kVarint = 0, kBytes = 2, kFixed32 = 5 };
  uint64_t key;
  std::string payload;
  uint64_t encoding() const { return key & 7; }
};

// None if `bytes` is no message.
std::vector<Field> fields_of(std::string_view bytes) {
  std::vector<Field> fields;
  while (!bytes.empty()) {
    Field field{take_varint(bytes).value_or(0), ""};
    std::optional<uint64_t> length;
    if (field.encoding() == Field::kVarint) {
      if (const auto value = take_varint(bytes)) field.payload = varint(*value);
      length = 0;
    }
    if (field.encoding() == Field::kBytes) length = take_varint(bytes);
    if (field.encoding() == Field::kFixed32) length = 4;
    if (field.key < 8 || field.key >= 256 || !length || *length > bytes.size()) return {};
    field.payload += bytes.substr(0, *length);
    bytes.remove_prefix(*length);
    fields.push_back(std::move(field));
  }
  return fields;
}

uint64_t awkward_integer(std::minstd_rand& random) {
  constexpr std::array<int64_t, 8> kLarge = {
      1000,      1 << 30,  INT32_MAX, INT64_C(1) << 32, INT64_C(1) << 44, INT64_C(1) << 62,
      INT64_MAX, INT64_MIN};
  return random() % 3 == 0 ? kLarge[random() % kLarge.size()]
                           : static_cast<int64_t>(random() % 12) - 3;
}

std::string changed_message(std::string bytes, std::minstd_rand& random) {
  std::vector<Field> fields = fields_of(bytes);
  if (fields.empty()) {
    const size_t size = bytes.size();
    bytes.resize(size + 24);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
    return bytes;
  }
  // The longer of two, which leads into the graph more often than into the producer's name.
  const auto pick = [&] { return fields.begin() + static_cast<int>(random() % fields.size()); };
  const auto field = std::max(pick(), pick(),
                              [](auto a, auto b) { return a->payload.size() < b->payload.size(); });
  if (random() % 24 == 0) {
    fields.erase(field);
  } else if (random() % 24 == 0) {
    fields.insert(pick(), Field(*field));
  } else if (field->encoding() == Field::kBytes) {
    field->payload = changed_message(field->payload, random);
  } else if (field->encoding() == Field::kVarint) {
    field->payload = varint(awkward_integer(random));
  } else {
    field->payload = {'\0', '\0', static_cast<char>(random() << 6), static_cast<char>(random())};
  }
  bytes.clear();
  for (const Field& each : fields) {
    bytes += varint(each.key);
    if (each.encoding() == Field::kBytes) bytes += varint(each.payload.size());
    bytes += each.payload;
  }
  return bytes;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): the name is libFuzzer's.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  std::minstd_rand random(seed);
  std::string bytes(reinterpret_cast<const char*>(data), size);
  const bool is_json = bytes.starts_with('{');
  // An ONNX model starts with the key of its version.
  if (!(is_json || bytes.starts_with('\x08')) || random() % 8 == 0) {
    return LLVMFuzzerMutate(data, size, capacity);
  }
  if (is_json) {
    for (auto count = 1 + random() % (1 + size / 200); count > 0; --count) {
      replace_a_value(bytes, random);
    }
  } else {
    bytes = changed_message(bytes, random);
  }
  size = std::min(bytes.size(), capacity);
  std::memcpy(data, bytes.data(), size);
  return size;
}
