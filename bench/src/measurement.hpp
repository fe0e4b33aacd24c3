// The measurement of one configuration.
#pragma once

#include <functional>
#include <string_view>

#include "configurations.hpp"

namespace tenscope::detail {

struct Measured {
  Result result;
  Tensor output;
};

struct MeasureOptions {
  const SweepOptions& sweep;
  /// The most samples a second of the model's configurations that are proven to be within the
  /// budget. A slower one is no contender, and gets no extra samples.
  double throughput_to_beat = 0;
  std::function<void(std::string_view phase)> on_phase;
};

/// Loads the model, warms it up, times untraced runs and then traces a few. Throws `Error` or
/// `Stopped`.
Measured measure(const Configuration& configuration, const MeasureOptions& options);

}  // namespace tenscope::detail
