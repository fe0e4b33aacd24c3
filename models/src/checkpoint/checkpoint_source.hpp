// A checkpoint as one model's weights.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "checkpoint/checkpoint.hpp"
#include "checkpoint/key_naming.hpp"
#include "tenscope/error.hpp"
#include "weight_source.hpp"

namespace tenscope::detail {

/// The checkpoint is sound, but its names or shapes are not the model's.
class CheckpointMismatch : public InvalidInput {
 public:
  using InvalidInput::InvalidInput;
};

/// Takes our names, and reports with the file's.
class CheckpointSource final : public WeightSource {
 public:
  /// `model` is what messages call the model.
  CheckpointSource(Checkpoint checkpoint, KeyNaming naming, std::string model);

  Fill find(const WeightRequest& request) override;
  void check_all_used() const override;

  const KeyNaming& naming() const { return naming_; }
  /// The stored shape, for a tensor that sets a size of the model.
  std::optional<Shape> shape_of(std::string_view name) const;
  /// Throws `CheckpointMismatch`: the tensor `name` is missing or is not as `needed`.
  [[noreturn]] void reject(std::string_view name, std::string_view needed) const;

 private:
  [[noreturn]] void reject_key(const std::string& key, std::string_view needed) const;
  std::string nearest_to(const std::string& key, std::string_view shape) const;

  Checkpoint checkpoint_;
  KeyNaming naming_;
  std::string model_;
  std::set<std::string> used_;
};

}  // namespace tenscope::detail
