#include "onnx/stored_tensor.hpp"

#include <array>
#include <bit>
#include <charconv>
#include <cstring>

#include "file_kind.hpp"
#include "onnx/errors.hpp"
#include "tenscope/detail/constant.hpp"

namespace tenscope::detail::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "raw data is read as it lies");

// The fields of TensorProto.
enum : uint8_t {
  kDims = 1,
  kDataType = 2,
  kSegment = 3,
  kFloatData = 4,
  kInt32Data = 5,
  kInt64Data = 7,
  kName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kExternalData = 13,
  kDataLocation = 14,
};

void read_raw(const InputFile& file, int64_t offset, DType dtype, std::span<std::byte> to) {
  file.read(offset, to);
  if (dtype != DType::boolean) return;
  for (std::byte& byte : to) byte = std::byte{byte != std::byte{0}};
}

// Copies as many as fit of the values that a tensor lists one by one, and counts all their bytes.
int64_t read_listed(Message message, DType dtype, std::span<std::byte> to) {
  size_t bytes = 0;
  const auto put = [&](auto value) {
    if (bytes + sizeof value <= to.size()) std::memcpy(to.data() + bytes, &value, sizeof value);
    bytes += sizeof value;
  };
  visit_dtype(dtype, [&]<class T>(ElementType<T>) {
    while (message.next()) {
      if (dtype == DType::i64 && message.field() == kDoubleData) message.doubles(put);
      if constexpr (std::is_same_v<T, float>) {
        if (message.field() == kFloatData) message.reals(put);
      } else if constexpr (std::is_same_v<T, Half>) {
        if (message.field() != kInt32Data) continue;
        message.integers([&](int64_t bits) { put(static_cast<uint16_t>(bits)); });
      } else if constexpr (std::is_integral_v<T>) {
        if (message.field() != (sizeof(T) == 8 ? kInt64Data : kInt32Data)) continue;
        message.integers([&](int64_t value) { put(static_cast<T>(value)); });
      }
    }
  });
  return static_cast<int64_t>(bytes);
}

// A double is read as the bits of an i64.
std::optional<DType> stored_type(int64_t element_type) {
  if (element_type == kDouble) return DType::i64;
  return element_type == kFloat16 ? DType::f16 : supported_type(element_type);
}

Tensor from_double_bits(const Tensor& bits) {
  return make_constant(bits.shape(), [bits](std::span<float> to) {
    std::ranges::transform(bits.to(Device{}).data<const int64_t>(), to.begin(), [](int64_t value) {
      return static_cast<float>(std::bit_cast<double>(value));
    });
  });
}

void require_bytes(const TensorType& type, int64_t bytes) {
  if (bytes == type.bytes()) return;
  refuse("is corrupt: {} {} takes {} bytes, but it has {}", to_string(type.dtype),
         to_string(type.shape), type.bytes(), bytes);
}

int64_t byte_count(const std::string& text) {
  int64_t count = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 0) {
    refuse("its external data has the offset or length {}", in_quotes(text));
  }
  return count;
}

// The path is checked as it is written. Links are followed after that, since a download cache keeps
// each file of a model's folder as a link to another place.
void require_inside_folder(const std::string& location) {
  const std::filesystem::path path = location;
  if (location.empty() || location.find('\0') != std::string::npos || path.is_absolute() ||
      std::find(path.begin(), path.end(), "..") != path.end()) {
    refuse("its external data is at {}, which is not a path inside the model's folder",
           in_quotes(location));
  }
}

}  // namespace

std::optional<DType> supported_type(int64_t element_type) {
  switch (element_type) {
    case 1:
    case kFloat16:
    case kDouble:
      return DType::f32;
    case 2:
      return DType::u8;
    case 3:
      return DType::i8;
    case 6:
      return DType::i32;
    case 7:
      return DType::i64;
    case 9:
      return DType::boolean;
    default:
      return std::nullopt;
  }
}

DType held_type(int64_t element_type) {
  const std::optional<DType> dtype = supported_type(element_type);
  if (!dtype) refuse("the type {} is not supported", type_name(element_type));
  return *dtype;
}

std::string type_name(int64_t element_type) {
  constexpr std::array kNames = {
      "undefined",      "float",      "uint8",          "int8",       "uint16",    "int16",
      "int32",          "int64",      "string",         "bool",       "float16",   "double",
      "uint32",         "uint64",     "complex64",      "complex128", "bfloat16",  "float8e4m3fn",
      "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",      "float4e2m1",
      "float8e8m0",     "uint2",      "int2",           "float6e2m3", "float6e3m2"};
  const bool known = element_type >= 0 && element_type < std::ssize(kNames);
  return known ? kNames[element_type] : fmt::format("type {}", element_type);
}

struct TensorReader::Description {
  StoredTensor tensor;
  std::vector<int64_t> sizes;
  std::optional<Extent> raw;
  bool is_external = false;
  std::map<std::string, std::string> external;
};

TensorReader::Description TensorReader::describe(Message message) {
  Description description;
  while (message.next()) {
    if (message.field() == kDims) {
      message.integers([&](int64_t size) {
        message.window().keep();
        description.sizes.push_back(size);
      });
    } else if (message.field() == kDataType) {
      description.tensor.element_type = message.integer();
    } else if (message.field() == kName) {
      description.tensor.name = message.text();
    } else if (message.field() == kRawData) {
      description.raw = message.payload();
    } else if (message.field() == kDataLocation) {
      description.is_external = message.integer() != 0;
    } else if (message.field() == kExternalData) {
      message.window().keep();
      description.external.insert(read_entry(message.message()));
    } else if (message.field() == kSegment) {
      refuse("tensors that are stored in segments are not supported");
    }
  }
  return description;
}

StoredTensor TensorReader::read(Message message) {
  const Description description = describe(message);
  StoredTensor tensor = description.tensor;
  const std::optional<DType> dtype = stored_type(tensor.element_type);
  if (!dtype) return tensor;
  try {
    const TensorType type{*dtype, Shape(description.sizes)};
    if (description.is_external) {
      tensor.value = external(description, type);
    } else if (description.raw) {
      require_bytes(type, description.raw->size());
      tensor.value = make_typed_constant(
          type, [file = model_, at = description.raw->begin, dtype](std::span<std::byte> to) {
            read_raw(*file, at, *dtype, to);
          });
    } else {
      require_bytes(type, read_listed(message, *dtype, {}));
      tensor.value = make_typed_constant(
          type, [file = model_, extent = message.extent(), dtype](std::span<std::byte> to) {
            FileWindow window(*file);
            if (read_listed({window, extent}, *dtype, to) != std::ssize(to)) {
              file->reject("has changed since it was loaded");
            }
          });
    }
    if (dtype == DType::f16) tensor.value = tensor.value.to(DType::f32);
    if (tensor.element_type == kDouble) tensor.value = from_double_bits(tensor.value);
  } catch (const Error& error) {
    refuse("tensor {}: {}", in_quotes(tensor.name), error.what());
  }
  return tensor;
}

Tensor TensorReader::external(const Description& description, const TensorType& type) {
  const auto entry = [&](const char* key, const std::string& fallback) {
    const auto found = description.external.find(key);
    return found == description.external.end() ? fallback : found->second;
  };
  const std::string location = entry("location", "");
  const DataFile& data = data_file(location);
  const int64_t offset = byte_count(entry("offset", "0"));
  require_bytes(type, byte_count(entry("length", std::to_string(type.bytes()))));
  if (type.bytes() > data.version.size - offset) {
    refuse(
        "its external data file {} is cut short: it has {} bytes, but {} are needed from byte {}",
        in_quotes(location), data.version.size, type.bytes(), offset);
  }
  return make_typed_constant(type, [data, offset, dtype = type.dtype](std::span<std::byte> to) {
    const auto file = data.open ? data.open : std::make_shared<InputFile>(data.path, data.version);
    read_raw(*file, offset, dtype, to);
  });
}

const TensorReader::DataFile& TensorReader::data_file(const std::string& location) {
  // A model may have a file for each tensor, and a process may have only so many open.
  constexpr size_t kMostOpenFiles = 16;
  if (const auto known = data_files_.find(location); known != data_files_.end()) {
    return known->second;
  }
  require_inside_folder(location);
  std::error_code error;
  DataFile data{std::filesystem::absolute(model_->path().parent_path() / location, error)};
  if (!std::filesystem::exists(data.path, error)) {
    refuse("its external data file {} is missing; it belongs in the model's folder",
           in_quotes(location));
  }
  try {
    data.open = std::make_shared<InputFile>(data.path);
  } catch (const InvalidInput& problem) {
    refuse("its external data cannot be read: {}", escaped(problem.what()));
  }
  // Weights may begin like any other kind of file, but not like these.
  const std::string kind = recognise_file(data.open->head(kFileHeadBytes)).value_or("");
  if (kind.starts_with("a Git LFS") || kind.starts_with("a web page")) {
    refuse("its external data file {} is {}", in_quotes(location), kind);
  }
  data.version = data.open->version();
  if (data_files_.size() >= kMostOpenFiles) data.open = nullptr;
  return data_files_[location] = std::move(data);
}

std::vector<std::filesystem::path> TensorReader::files() const {
  std::vector<std::filesystem::path> paths{model_->path()};
  for (const auto& [location, data] : data_files_) paths.push_back(data.path);
  return paths;
}

}  // namespace tenscope::detail::onnx
