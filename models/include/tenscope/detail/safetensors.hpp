// The safetensors format: a length, a JSON header, then the tensors' little-endian bytes.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tenscope/detail/input_file.hpp"
#include "tenscope/detail/storage.hpp"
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

/// Of what `read_tensor` gives: floats are widened to f32. Throws if there is no such tensor.
TensorType stored_tensor_type(const SafetensorsFile& file, std::string_view name);
/// The whole tensor, or one index of its first axis, which stays with size 1.
Tensor read_tensor(const SafetensorsFile& file, std::string_view name,
                   std::optional<int64_t> row = {});

}  // namespace tenscope::detail
