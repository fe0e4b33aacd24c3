// The classes of a sweep's photos.
#pragma once

#include "configurations.hpp"

namespace tenscope::detail {

/// Adds the sweep's photos to `result`, with their classes if `first_output`, which a run gave, is
/// a classifier's. Returns the logits of all, if they are more than a batch and the sweep's
/// callbacks expect them.
Tensor classify_photos(const Model& model, const Configuration& configuration,
                       const SweepOptions& sweep, const Tensor& first_output, Result& result);

}  // namespace tenscope::detail
