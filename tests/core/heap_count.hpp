#pragma once

#include <cstdint>

namespace tenscope::testing {

/// The calls of `operator new` so far, on all threads.
int64_t heap_allocations();

}  // namespace tenscope::testing
