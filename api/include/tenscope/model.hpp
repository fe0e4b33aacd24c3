// Loading a model and running it.
#pragma once

#include <concepts>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenscope/custom_op.hpp"
#include "tenscope/image.hpp"
#include "tenscope/scales.hpp"
#include "tenscope/tensor.hpp"

namespace tenscope {

namespace detail {
struct Network;
class Executor;
struct ModelAccess;
class Signature;
}  // namespace detail

struct ModelOptions {
  /// A safetensors file or a model folder. Empty for seeded random weights.
  std::filesystem::path weights;
  uint64_t seed = 0;
  /// These four are as in `ContextOptions`.
  std::string device = "cpu";
  std::string kernels = "tuned";
  std::string precision = "fp32";
  int threads = 0;
  /// Op by op, without fusion or a memory plan.
  bool eager = false;
  /// For the precision "int8". A model with convolutions needs them, unless it is a quantised file.
  std::optional<Int8Scales> scales = {};
  /// Chooses the CPU's kernels by timing them in the model, when an input shape is first planned.
  /// A GPU always does, and the `blas` kernels have no choice.
  bool tune = false;
  /// Keeps those choices for later runs. Empty for one in the user's cache folder.
  std::filesystem::path tuning_file = {};
  /// Ops of your own that stand for an ONNX model's nodes.
  CustomNodes custom_ops = {};
};

using NamedTensors = std::map<std::string, Tensor>;
using NamedShapes = std::map<std::string, Shape>;

/// An axis of a model's input: a fixed size, or the name of a free one. Free axes of one name have
/// one size. The batch is the axis named "batch", or else the first if it is free.
struct InputAxis {
  InputAxis(std::integral auto fixed) : size(static_cast<int64_t>(fixed)) {}
  InputAxis(const char* free) : name(free) {}
  int64_t size = -1;
  std::string name;
};

/// An input of a model of your own: `{"ids", DType::i64, {"batch", "tokens"}}`.
struct ModelInput {
  std::string name;
  DType dtype = DType::f32;
  std::vector<InputAxis> shape;
  /// For integers that index a table, its rows. A sweep draws them below this, and otherwise gives
  /// ones.
  int64_t index_limit = 0;
};

/// A handle: copies share the weights. Any number of threads may run it at once.
///
/// Weights are read and packed by the first run or `prepare`, and each new input shape is planned
/// when it is first seen. Either throws `OutOfMemory`, before taking any, if the plan cannot fit.
///
/// Run from another model's `forward`, it becomes part of that model: it takes the other's device,
/// precision and threads, and its layers go under the `LayerScope` that is open.
class Model {
 public:
  /// A model of your own. `forward` is called on tensors that hold no data, once for each input
  /// shape, or on real ones for every run with `eager`.
  Model(std::string name, std::function<Tensor(const Tensor&)> forward,
        const ModelOptions& options = {});
  /// The same with any number of inputs and outputs, which `forward` takes and gives in order.
  Model(std::string name, const std::vector<ModelInput>& inputs, std::vector<std::string> outputs,
        std::function<std::vector<Tensor>(std::span<const Tensor>)> forward,
        const ModelOptions& options = {});
  Model(detail::Network network, const ModelOptions& options);

  const std::string& name() const;
  /// The same model, which reports call `name`. It loads its weights by itself.
  Model with_name(std::string name) const;
  /// Likewise, with another way to prepare photos, or with these names for its classes.
  Model with_preprocessing(const Preprocessing& preprocessing) const;
  Model with_labels(std::vector<std::string> labels) const;
  /// An ONNX model's file, and those of its external data.
  std::vector<std::filesystem::path> files() const;
  /// Learned values, counted before any folding. 0 for a model of your own.
  int64_t parameters() const;
  /// One for each class, or none if the checkpoint names none.
  const std::vector<std::string>& labels() const;
  const Preprocessing& preprocessing() const;
  /// What there is to say so far, such as that a tuning file was ignored. A sweep's results
  /// have these too.
  std::vector<std::string> warnings() const;

  /// "input" and "output", unless the model names its own.
  const std::vector<std::string>& input_names() const;
  const std::vector<std::string>& output_names() const;
  /// In the order of `input_names`.
  std::vector<DType> input_dtypes() const;

  /// Does the work of a first run on inputs of this shape and of each smaller batch up to 1,024,
  /// short of running, for so many callers at once.
  void prepare(const Shape& largest, int callers = 1) const;
  Shape output_shape(const Shape& input) const;

  /// The result is on the input's device.
  Tensor run(const Tensor& input) const;
  /// Writes into `output`, which must be contiguous. For contiguous tensors on the model's device,
  /// a prepared plan allocates nothing.
  void run(const Tensor& input, const Tensor& output) const;

  // The same for any number of inputs and outputs. Each must be given.
  void prepare_named(const NamedShapes& largest, int callers = 1) const;
  NamedShapes output_shapes(const NamedShapes& inputs) const;
  NamedTensors run_named(const NamedTensors& inputs) const;
  void run_named(const NamedTensors& inputs, const NamedTensors& outputs) const;

 private:
  friend struct detail::ModelAccess;
  void run_in_order(std::span<const Tensor> inputs, std::span<Tensor> outputs) const;

  std::shared_ptr<const detail::Network> network_;
  std::shared_ptr<const detail::Signature> signature_;
  ModelOptions options_;
  std::shared_ptr<detail::Executor> executor_;
};

/// "resnet18", "resnet50", "vit_b_16" or "vit_l_16". Case, `-` and `_` don't matter.
/// Or the path of a file that ends in ".onnx", or of a downloaded folder that holds such a file or
/// the checkpoint of a ResNet or ViT of any size.
Model load_model(std::string_view name, const ModelOptions& options = {});

/// The usual spelling of a built-in model's name, or the path of an ONNX file or a folder as it is.
/// Throws `InvalidInput`, with the nearest name, for anything else.
std::string canonical_model_name(std::string_view name);

struct BuiltInModel {
  std::string name;
  std::string description;
  int64_t parameters = 0;
  /// For one image of the model's own size.
  int64_t flops = 0;
};

std::vector<BuiltInModel> list_models();

struct ClassProbability {
  int64_t index = 0;
  /// Empty unless the model has a label for each class.
  std::string label;
  float probability = 0;
};

/// The `count` likeliest classes for each row of `logits`, the likeliest first.
std::vector<std::vector<ClassProbability>> top_classes(const Model& model, const Tensor& logits,
                                                       int count = 5);

}  // namespace tenscope
