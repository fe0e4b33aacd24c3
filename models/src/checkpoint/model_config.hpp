// What config.json says about a model, in timm's layout or in transformers'.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "json.hpp"
#include "tenscope/detail/architecture.hpp"

namespace tenscope::detail {

class ModelConfig {
 public:
  /// An absent `json` is a config that says nothing.
  explicit ModelConfig(Json json) : json_(std::move(json)) {}

  /// Throws if the config asks for a computation that `architecture` does not do. What shows in the
  /// tensors' names and shapes is left to the checkpoint's check.
  void check(const Architecture& architecture) const;

  /// By class index.
  std::map<int64_t, std::string> labels() const;
  /// Such as "bert" or "convnext_tiny"; empty if the config does not say.
  std::string family() const;
  std::optional<int64_t> heads() const;
  std::optional<float> layer_norm_epsilon() const;
  /// The size that the model was built for.
  std::optional<Size2d> image_size() const;
  /// timm's preprocessing settings. Absent in other configs.
  Json timm_settings() const;

 private:
  Json json_;
};

/// Reads 224, [224, 224], [3, 224, 224] or {"height": 224, "width": 224}.
Size2d parse_image_size(const Json& value);

}  // namespace tenscope::detail
