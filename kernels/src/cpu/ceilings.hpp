#pragma once

#include "tenscope/detail/dtype.hpp"
#include "tenscope/machine.hpp"

namespace tenscope::detail::cpu {

/// The peak arithmetic rate and the bandwidth of each cache and of main memory, on the best SIMD
/// target. Each is the best of many short trials, since noise can only make a trial slower.
Ceilings measure_ceilings(int threads, Precision precision);

}  // namespace tenscope::detail::cpu
