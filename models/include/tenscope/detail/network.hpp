// What a model is made from, and the built-in ones by name.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenscope/detail/stage.hpp"
#include "tenscope/image.hpp"

namespace tenscope::detail {

/// An input as a model declares it.
struct DeclaredInput {
  struct Dimension {
    /// -1 if it is free.
    int64_t size = -1;
    /// Free dimensions that have the same name have the same size. It may be empty.
    std::string name;
  };

  std::string name;
  DType dtype = DType::f32;
  /// Unset if not even the rank is declared.
  std::optional<std::vector<Dimension>> dimensions;
  /// For integers that index a table, such as token ids, its rows. Otherwise 0.
  int64_t index_limit = 0;
  /// Whether the model's code alone decides what it takes. A sweep then gives it images.
  bool unchecked = false;
  /// Set if the input's use shows where its batch is, or by -1 that it has none.
  std::optional<int> batch_axis = {};
};

/// A model's code and where its weights come from. It holds no weights in memory.
struct Network {
  std::string name;
  std::vector<DeclaredInput> inputs;
  std::vector<std::string> outputs;
  /// In the orders above, for inputs that fit their declarations. Safe to call from several
  /// threads.
  Forward forward;
  /// The learned values, before any folding, without batch-norm running statistics.
  int64_t parameters = 0;
  /// "random (seed 0)", or the checkpoint's path.
  std::string weights_source;
  /// One per class, or none when no config names them.
  std::vector<std::string> labels;
  Preprocessing preprocessing;
  /// What every user should know, such as tensors that were left out.
  std::vector<std::string> warnings = {};
  /// What a user who classifies photos should know, such as that the weights are random.
  std::vector<std::string> image_warnings;
  /// The same about `preprocessing`, such as that it was assumed.
  std::vector<std::string> preprocessing_warnings = {};
  /// An ONNX model's file and those of its external data.
  std::vector<std::filesystem::path> files;
  /// Whether an output that looks like probabilities is taken as such.
  bool may_end_in_softmax = false;
  /// Whether it computes in int8 as it is written.
  bool quantized = false;
  /// Whether its file means it to compute in fp16, which here is up to the precision asked for.
  bool stored_in_fp16 = false;
  /// Whether its file means it to compute some values in double, which here are floats too.
  bool casts_to_double = false;
  /// Set if its plan may depend on data. `forward` then throws where it does.
  Staging stages = {};
  /// What `load_model` was given. Empty for a model of the application's own.
  std::string source = {};
  bool has_users_preprocessing = false;

  /// Of both kinds.
  std::vector<std::string> photo_warnings() const;
  Staging staging() const { return stages ? stages : in_one_stage(forward); }
  void set_stages(Staging first);
  /// Makes it a function from the unchecked "input" to "output".
  void set_function(std::function<Tensor(const Tensor&)> function);
};

struct NetworkOptions {
  /// A safetensors file or a model folder. Empty for seeded random weights.
  std::filesystem::path weights;
  uint64_t seed = 0;
};

struct NetworkInfo {
  std::string_view name;
  std::string_view description;
};

std::vector<NetworkInfo> list_networks();

/// The registry's spelling of `name`, in which case, `-` and `_` don't matter. Throws with the
/// nearest name if there is none.
std::string canonical_network_name(std::string_view name);

/// Checks the checkpoint's names and shapes against the model, but reads no tensor data.
Network make_network(std::string_view name, const NetworkOptions& options = {});

}  // namespace tenscope::detail
