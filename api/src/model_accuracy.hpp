// A model's samples in a sweep, and what its configurations share of them: scales and scores.
#pragma once

#include <map>

#include "configurations.hpp"
#include "scoring.hpp"

namespace tenscope::detail {

class ModelAccuracy {
 public:
  /// Lists the samples. Throws `InvalidInput` if they do not suit the model or the budget.
  /// `configurations` are all of this model's.
  ModelAccuracy(std::span<const Configuration> configurations, const SweepOptions& options);

  /// Whether it has to take samples for calibration from those that are to be scored.
  bool borrows() const { return needs_samples_ && !calibration_ && data_; }
  /// Leaves those samples out of the score, whether this model or another needs them.
  void lend();

  /// The options that the configuration runs with. The first in int8 calibrates.
  ModelOptions options_for(const Configuration& configuration,
                           const std::function<void(std::string_view)>& on_phase);
  /// Adds what is known of its scales, and its score if there is data. The configuration has those
  /// options.
  void add_to(Result& result, const Configuration& configuration,
              const std::function<void(std::string_view)>& on_phase);

 private:
  bool quantizes(const Configuration& configuration) const;
  Int8Scales make_scales();
  Accuracy score(const Configuration& configuration);

  const SweepOptions& options_;
  std::shared_ptr<const ModelInputs> inputs_;
  Subject subject_;
  bool needs_samples_ = false;
  std::optional<Dataset> calibration_, data_;
  std::optional<Int8Scales> scales_;
  /// Why there can be no scales, so that no later configuration tries again.
  std::string refusal_;
  std::vector<std::string> warnings_;
  std::vector<LayerError> layer_errors_;
  /// By device, precision, kernels, and the batch size where that changes an answer.
  std::map<std::tuple<std::string, std::string, std::string, int64_t>, Accuracy> scores_;
  /// By device, kernels and batch size.
  std::map<std::tuple<std::string, std::string, int64_t>, KeptOutputs> fp32_outputs_;
};

}  // namespace tenscope::detail
