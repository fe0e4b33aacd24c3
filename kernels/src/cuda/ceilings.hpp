// The most that a GPU can do, by timing the ops that come closest to it.
#pragma once

#include "tenscope/detail/backend.hpp"

namespace tenscope::detail::cuda {

/// Of a large square product whose operands hold `dtype`.
double measure_gflops(const Backend& backend, DType dtype);

/// Of a copy that no cache can hold, counting the bytes read and the bytes written.
double measure_bytes_per_second(const Backend& backend);

}  // namespace tenscope::detail::cuda
