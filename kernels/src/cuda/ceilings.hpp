// The most that a GPU can do, by timing the ops that come closest to it.
#pragma once

#include "tenscope/detail/backend.hpp"

namespace tenscope::detail::cuda {

/// Of a large square product whose operands hold `dtype`.
double measure_gflops(const Backend& backend, DType dtype);

/// Of a copy that no cache can hold, counting the bytes read and the bytes written.
double measure_bytes_per_second(const Backend& backend);

/// The same for a copy that takes half of the cache.
double measure_cached_bytes_per_second(const Backend& backend, int64_t cache_bytes);

}  // namespace tenscope::detail::cuda
