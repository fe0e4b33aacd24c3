// Between safetensors files and `Tensor`s.
#include <fmt/format.h>

#include <set>

#include "json.hpp"
#include "tenscope/detail/safetensors.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

void append_bytes(std::string& out, std::span<const std::byte> bytes) {
  out.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

std::string make_header(const NamedTensors& tensors) {
  std::vector<std::string> entries;
  std::set<std::string> taken = {quote("__metadata__")};
  int64_t end = 0;
  for (const auto& [name, tensor] : tensors) {
    const DType dtype = tensor.dtype();
    if (!tensor.defined() || (dtype != DType::f32 && dtype != DType::f16 && dtype != DType::bf16)) {
      throw InvalidInput("cannot save " + quote(name) + ": it is no floating-point tensor");
    }
    if (!taken.insert(quote(name)).second) {
      throw InvalidInput("cannot save " + quote(name) + ": the name is taken");
    }
    const int64_t begin = std::exchange(end, end + tensor.elements() * size_in_bytes(DType::f32));
    entries.push_back(fmt::format(R"({}:{{"dtype":"F32","shape":[{}],"data_offsets":[{},{}]}})",
                                  quote(name), fmt::join(tensor.shape(), ","), begin, end));
  }
  std::string header = fmt::format("{{{}}}", fmt::join(entries, ","));
  // Readers that map the file want the data aligned.
  header.resize((header.size() + 7) / 8 * 8, ' ');
  return header;
}

}  // namespace

Tensor load_tensor(const std::filesystem::path& path, std::string_view name) {
  const SafetensorsFile file(path);
  const auto found = file.tensors().find(name);
  if (found == file.tensors().end()) {
    std::vector<std::string> names;
    for (const auto& entry : file.tensors()) names.push_back(entry.first);
    file.file().reject(fmt::format("has no tensor named {}; it has {}", quote(name),
                                   names.empty() ? "none at all" : quote_some(names)));
  }
  file.require_readable(found->second);
  Tensor tensor = Tensor::empty(found->second.shape);
  file.read(found->second, tensor.data());
  return tensor;
}

std::string serialize_safetensors(const NamedTensors& tensors) {
  const std::string header = make_header(tensors);
  const uint64_t length = header.size();
  std::string bytes;
  append_bytes(bytes, std::as_bytes(std::span(&length, 1)));
  bytes += header;
  for (const auto& entry : tensors) {
    const std::vector<float> values = entry.second.to_vector();
    append_bytes(bytes, std::as_bytes(std::span(values)));
  }
  return bytes;
}

}  // namespace tenscope::detail
