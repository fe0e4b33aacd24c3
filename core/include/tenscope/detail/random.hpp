#pragma once

#include <cstdint>
#include <span>

namespace tenscope::detail {

/// Uniform values in [low, high). A seed gives the same values on every machine.
void fill_uniform(std::span<float> values, uint64_t seed, float low, float high);

}  // namespace tenscope::detail
