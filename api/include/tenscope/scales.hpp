// What a model needs to run in int8, beyond its weights. docs/int8.md shows the steps.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tenscope/tensor.hpp"

namespace tenscope {

class Model;

namespace detail {
struct ScaleTable;
struct ModelAccess;
}  // namespace detail

/// A handle to immutable data: the ranges of a model's activations, and the layers that stay in
/// float. They suit one set of weights, on any CPU and at any batch or input size.
class Int8Scales {
 public:
  /// Runs the model in fp32 on samples, one at a time: a folder of photos, or a safetensors file
  /// with the model's inputs stacked along the batch. Throws `InvalidInput`.
  static Int8Scales calibrate(const Model& model, const std::filesystem::path& samples);
  /// The same for stacked inputs in memory, by their names.
  static Int8Scales calibrate(const Model& model, const std::map<std::string, Tensor>& samples);

  /// Throws `InvalidInput`.
  static Int8Scales load(const std::filesystem::path& path);
  /// Writes `to_json` as `write_file` does.
  void save(const std::filesystem::path& path) const;
  std::string to_json() const;

  /// How many calibration saw. 0 if the model needs none, or if they were random.
  int64_t samples() const;
  std::vector<std::string> float_layers() const;
  /// The same scales with these layers in float, named as in `Result::layer_errors`.
  Int8Scales with_float_layers(const std::vector<std::string>& names) const;

 private:
  friend struct detail::ModelAccess;
  explicit Int8Scales(detail::ScaleTable table);

  std::shared_ptr<const detail::ScaleTable> table_;
};

}  // namespace tenscope
