// The measurement of one configuration.
#pragma once

#include <functional>
#include <string_view>

#include "configurations.hpp"

namespace tenscope::detail {

struct Measured {
  Result result;
  std::vector<Tensor> outputs;
  /// What gave those outputs.
  std::vector<Tensor> inputs;
  /// Of photos that took several batches. They then stand for the outputs.
  Tensor photo_logits;
  /// One for each of the sweep's rates, or fewer if it was stopped.
  std::vector<Load> loads;
};

struct MeasureOptions {
  const SweepOptions& sweep;
  /// Whether more samples of a result that is under way could change the recommendation.
  std::function<bool(const Result&)> is_contender;
  std::function<void(std::string_view phase)> on_phase;
  /// As in `LoadOptions`.
  bool has_rivals = false;
};

/// Loads the model, warms it up, times untraced runs, traces a few, and serves the sweep's rates.
/// Throws `Error` or `Stopped`.
Measured measure(const Configuration& configuration, const MeasureOptions& options);

}  // namespace tenscope::detail
