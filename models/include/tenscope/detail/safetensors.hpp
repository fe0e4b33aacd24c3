// The safetensors format: a length, a JSON header, then the tensors' little-endian bytes.
#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "tenscope/detail/input_file.hpp"
#include "tenscope/safetensors.hpp"
#include "tenscope/tensor.hpp"

namespace tenscope::detail {

/// A header's entry.
struct StoredTensor {
  std::string name;
  /// As the format spells it: "F32", "BF16", "I64".
  std::string dtype;
  Shape shape;
  /// From the start of the file.
  int64_t offset = 0;
  int64_t bytes = 0;
};

/// An open file whose header has been checked. Data is read on demand, from any thread.
class SafetensorsFile {
 public:
  using Tensors = std::map<std::string, StoredTensor, std::less<>>;

  /// Throws `InvalidInput`, saying what the file is if it is something else.
  explicit SafetensorsFile(std::filesystem::path path);

  const InputFile& file() const { return file_; }
  const Tensors& tensors() const { return tensors_; }

  /// Throws unless `tensor` is F32, F16 or BF16.
  void require_readable(const StoredTensor& tensor) const;
  /// Widens the whole of `tensor` into `values`.
  void read(const StoredTensor& tensor, std::span<float> values) const;

 private:
  InputFile file_;
  Tensors tensors_;
};

}  // namespace tenscope::detail
