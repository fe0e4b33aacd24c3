// Layers with names, from which a network is put together:
//
//   const Weights weights = Weights::from_file("mlp.safetensors");
//   const Linear hidden(weights / "hidden", 784, 256);
//   const Linear out(weights / "out", 256, 10);
//   const Tensor logits = out(relu(hidden(x)));
//
// Tensors are named and shaped as in PyTorch. A layer may be called from several threads.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "tenscope/ops.hpp"

namespace tenscope {

namespace detail {
struct WeightsAccess;
struct WeightsState;
}  // namespace detail

/// Where a network's weights come from, and a place in its tree of names. Copies share the source.
/// Names and shapes are checked at once, but values are read only when a run needs them.
class Weights {
 public:
  /// Seeded random values. They depend on the seed and the tensor's name alone.
  static Weights random(uint64_t seed = 0);
  /// A safetensors file or a model folder, in F32, F16 or BF16.
  static Weights from_file(const std::filesystem::path& path);
  /// Tensors by their full names. They are shared, not copied, and must not change afterwards.
  static Weights from_tensors(std::map<std::string, Tensor> tensors);

  /// A place further down: `weights / "blocks" / 0` is "blocks.0".
  Weights operator/(std::string_view name) const;
  Weights operator/(int64_t index) const { return *this / std::to_string(index); }
  const std::string& path() const { return path_; }

  /// What random weights are drawn from, uniformly. Other sources ignore it.
  struct Range {
    float low = -1;
    float high = 1;
  };

  /// The learned tensor `name` at this place. Throws if it is missing or has another shape.
  Tensor parameter(std::string_view name, const Shape& shape, Range range) const;
  /// The same for a tensor that is not learned, such as a running mean.
  Tensor buffer(std::string_view name, const Shape& shape, Range range) const;

  /// The learned values handed out so far, in the whole tree. A tensor asked for twice counts once.
  int64_t parameter_count() const;
  /// Throws if the source holds weights that nothing has asked for.
  void check_all_used() const;

 private:
  friend struct detail::WeightsAccess;
  Weights() = default;

  std::shared_ptr<detail::WeightsState> state_;
  std::string path_;
};

class Linear {
 public:
  Linear(const Weights& weights, int64_t in_features, int64_t out_features, bool bias = true);
  Tensor operator()(const Tensor& x, Where where = Where::current()) const;

 private:
  std::string path_;
  Tensor weight_;
  Tensor bias_;
};

struct Conv2dConfig {
  int64_t in_channels = 0;
  int64_t out_channels = 0;
  Size2d kernel = 1;
  Size2d stride = 1;
  Size2d padding = 0;
  Size2d dilation = 1;
  bool bias = true;
  int64_t groups = 1;
};

class Conv2d {
 public:
  Conv2d(const Weights& weights, const Conv2dConfig& config);
  Tensor operator()(const Tensor& x, Where where = Where::current()) const;

 private:
  std::string path_;
  Conv2dOptions options_;
  Tensor weight_;
  Tensor bias_;
};

class BatchNorm2d {
 public:
  BatchNorm2d(const Weights& weights, int64_t channels, float epsilon = 1e-5F);
  Tensor operator()(const Tensor& x, Where where = Where::current()) const;

 private:
  std::string path_;
  BatchNormWeights weights_;
  float epsilon_;
};

class LayerNorm {
 public:
  LayerNorm(const Weights& weights, int64_t features, float epsilon = 1e-5F);
  Tensor operator()(const Tensor& x, Where where = Where::current()) const;

 private:
  std::string path_;
  Tensor weight_;
  Tensor bias_;
  float epsilon_;
};

}  // namespace tenscope
