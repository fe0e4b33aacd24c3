// The built-in models, by name.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tenscope/image.hpp"
#include "tenscope/tensor.hpp"

namespace tenscope::detail {

/// A model's code and where its weights come from. It holds no weights in memory.
struct Network {
  std::string name;
  /// Images to logits. Safe to call from several threads.
  std::function<Tensor(const Tensor&)> forward;
  /// The learned values, before any folding, without batch-norm running statistics.
  int64_t parameters = 0;
  /// "random (seed 0)", or the checkpoint's path.
  std::string weights_source;
  /// One per class, or none when no config names them.
  std::vector<std::string> labels;
  Preprocessing preprocessing;
  /// What a user who classifies photos should know, such as a preprocessing that was assumed.
  std::vector<std::string> image_warnings;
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
