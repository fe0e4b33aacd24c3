// Finding the scales of a model's convolutions from samples.
#pragma once

#include "sample_runs.hpp"
#include "tenscope/detail/quantizer.hpp"

namespace tenscope::detail {

/// Whether any layer takes its scales from calibration. It reads no weights.
bool needs_calibration(const Subject& subject, const Executor::Types& inputs);

ScaleTable calibrated_scales(const Subject& subject, const Dataset& samples);

}  // namespace tenscope::detail
