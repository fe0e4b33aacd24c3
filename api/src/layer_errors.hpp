// Where an int8 model's error comes from, and which layers to return to float for it.
#pragma once

#include "sample_runs.hpp"
#include "tenscope/result.hpp"

namespace tenscope::detail {

/// For each layer that is in int8, in order, over a few of the samples.
std::vector<LayerError> measure_layer_errors(const Subject& subject, const Int8Scales& scales,
                                             const Dataset& samples);

/// `scales`, with as few more layers in float as keep the loss on `data` within `points`. Those
/// with the most error for each millisecond saved go first.
Int8Scales within_accuracy_loss(const Subject& subject, const Int8Scales& scales,
                                std::vector<LayerError> layers, const Dataset& data, double points);

}  // namespace tenscope::detail
