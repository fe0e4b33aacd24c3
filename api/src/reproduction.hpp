#pragma once

#include "configurations.hpp"

namespace tenscope::detail {

/// The flags and options that measure this configuration alone, at `rate` if there is one.
Reproduction reproduction_of(const Configuration& configuration, const SweepOptions& sweep,
                             std::optional<double> rate);

}  // namespace tenscope::detail
