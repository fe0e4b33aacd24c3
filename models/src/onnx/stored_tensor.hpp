// The tensors that a model stores, as constants that read their file on demand.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "onnx/wire.hpp"
#include "tenscope/detail/storage.hpp"

namespace tenscope::detail::onnx {

/// The TensorProto.DataTypes that are stored in 16 and 64 bits, and computed in 32.
inline constexpr int64_t kFloat16 = 10;
inline constexpr int64_t kDouble = 11;

/// The type in which imported graphs compute a TensorProto.DataType, if there is one.
std::optional<DType> supported_type(int64_t element_type);
/// The same, or throws.
DType held_type(int64_t element_type);
/// "float16", as the standard calls it.
std::string type_name(int64_t element_type);

struct StoredTensor {
  std::string name;
  int64_t element_type = 0;
  /// Undefined if the type is not supported.
  Tensor value;
};

/// Reads the TensorProtos of one model, and checks that their data is all there.
class TensorReader {
 public:
  explicit TensorReader(std::shared_ptr<const InputFile> model) : model_(std::move(model)) {}

  StoredTensor read(Message message);
  /// The model's file, then those of its external data.
  std::vector<std::filesystem::path> files() const;

 private:
  struct Description;
  struct DataFile {
    std::filesystem::path path;
    InputFile::Version version;
    /// Null if it is opened for each read.
    std::shared_ptr<const InputFile> open;
  };

  static Description describe(Message message);
  Tensor external(const Description& description, const TensorType& type);
  const DataFile& data_file(const std::string& location);

  std::shared_ptr<const InputFile> model_;
  std::map<std::string, DataFile> data_files_;
};

}  // namespace tenscope::detail::onnx
