// Between safetensors files and `Tensor`s.
#include <fmt/format.h>

#include <set>

#include "json.hpp"
#include "tenscope/detail/safetensors.hpp"
#include "tenscope/detail/storage.hpp"
#include "tenscope/detail/text.hpp"
#include "tenscope/error.hpp"

namespace tenscope {

using namespace detail;

namespace {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

constexpr std::array<std::pair<DType, std::string_view>, 5> kWholeTypes = {
    {{DType::i32, "I32"},
     {DType::i64, "I64"},
     {DType::boolean, "BOOL"},
     {DType::i8, "I8"},
     {DType::u8, "U8"}}};

DType stored_type(DType dtype) { return is_floating(dtype) ? DType::f32 : dtype; }

std::string_view stored_name(DType dtype) {
  const auto* whole = std::ranges::find(kWholeTypes, dtype, [](auto& type) { return type.first; });
  return whole != kWholeTypes.end() ? whole->second : "F32";
}

Tensor read_whole_numbers(const InputFile& file, const StoredTensor& stored, DType dtype) {
  Tensor tensor = Tensor::empty(stored.shape, dtype);
  const std::span bytes(address_of(tensor), tensor.bytes());
  file.read(stored.offset, bytes);
  if (dtype != DType::boolean) return tensor;
  for (std::byte& byte : bytes) byte = std::byte{byte != std::byte{0}};
  return tensor;
}

void append_bytes(std::string& out, std::span<const std::byte> bytes) {
  out.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

std::string make_header(const NamedTensors& tensors) {
  std::vector<std::string> entries;
  std::set<std::string> taken = {json_string("__metadata__")};
  int64_t end = 0;
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.defined())
      throw InvalidInput("cannot save " + in_quotes(name) + ": it is undefined");
    const DType dtype = stored_type(tensor.dtype());
    if (!taken.insert(json_string(name)).second) {
      throw InvalidInput("cannot save " + in_quotes(name) + ": the name is taken");
    }
    const int64_t begin = std::exchange(end, end + tensor.elements() * size_in_bytes(dtype));
    entries.push_back(fmt::format(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                                  json_string(name), stored_name(dtype),
                                  fmt::join(tensor.shape(), ","), begin, end));
  }
  std::string header = fmt::format("{{{}}}", fmt::join(entries, ","));
  // Readers that map the file want the data aligned.
  header.resize((header.size() + 7) / 8 * 8, ' ');
  return header;
}

const StoredTensor& find_stored(const SafetensorsFile& file, std::string_view name) {
  const auto found = file.tensors().find(name);
  if (found != file.tensors().end()) return found->second;
  std::vector<std::string> names;
  for (const auto& entry : file.tensors()) names.push_back(entry.first);
  file.file().reject(fmt::format("has no tensor named {}; it has {}", in_quotes(name),
                                 names.empty() ? "none at all" : some_in_quotes(names)));
}

}  // namespace

TensorType detail::stored_tensor_type(const SafetensorsFile& file, std::string_view name) {
  const StoredTensor& stored = find_stored(file, name);
  for (const auto& [dtype, spelling] : kWholeTypes) {
    if (stored.dtype == spelling) return {dtype, stored.shape};
  }
  file.require_readable(stored);
  return {DType::f32, stored.shape};
}

Tensor detail::read_tensor(const SafetensorsFile& file, std::string_view name,
                           std::optional<int64_t> row) {
  const DType dtype = stored_tensor_type(file, name).dtype;
  StoredTensor stored = find_stored(file, name);
  if (row) {
    stored.bytes /= std::exchange(stored.shape[0], 1);
    stored.offset += *row * stored.bytes;
  }
  if (dtype != DType::f32) return read_whole_numbers(file.file(), stored, dtype);
  Tensor tensor = Tensor::empty(stored.shape);
  file.read(stored, tensor.data());
  return tensor;
}

Tensor load_tensor(const std::filesystem::path& path, std::string_view name) {
  return read_tensor(SafetensorsFile(path), name);
}

std::vector<Tensor> load_tensors(const std::filesystem::path& path,
                                 const std::vector<std::string>& names) {
  const SafetensorsFile file(path);
  std::vector<Tensor> tensors;
  tensors.reserve(names.size());
  for (const std::string& name : names) tensors.push_back(read_tensor(file, name));
  return tensors;
}

std::string serialize_safetensors(const NamedTensors& tensors) {
  const std::string header = make_header(tensors);
  const uint64_t length = header.size();
  std::string bytes;
  append_bytes(bytes, std::as_bytes(std::span(&length, 1)));
  bytes += header;
  for (const auto& entry : tensors) {
    const Tensor& given = entry.second;
    const Tensor plain = given.to(Device{}).to(stored_type(given.dtype())).contiguous();
    append_bytes(bytes, {address_of(plain), static_cast<size_t>(plain.bytes())});
  }
  return bytes;
}

}  // namespace tenscope
