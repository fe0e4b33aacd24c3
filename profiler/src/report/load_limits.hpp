// How large a saved report may be when it is read.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "tenscope/detail/system.hpp"

namespace tenscope::detail {

/// The defaults can be met in 2 GiB.
struct LoadLimits {
  size_t file_bytes = size_t{256} << 20;
  /// Keys and values.
  int64_t items = 10'000'000;
  size_t list_bytes = size_t{256} << 20;

  /// They grow with the free memory, so that a report opens wherever it fits.
  static LoadLimits now() {
    const int64_t gib = std::max<int64_t>(available_memory_bytes().value_or(0) >> 30, 2);
    const LoadLimits least;
    return {std::min<size_t>(least.file_bytes / 2 * gib, size_t{1} << 30), least.items / 2 * gib,
            least.list_bytes / 2 * gib};
  }
};

}  // namespace tenscope::detail
