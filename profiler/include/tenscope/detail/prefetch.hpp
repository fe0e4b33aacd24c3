// Fetching bookkeeping into cache shortly before it is needed.
#pragma once

#include <cstddef>

namespace tenscope::detail {

/// The memory at `first` need not be that long, and it may be null.
template <size_t kBytes>
void prefetch(const void* first) {
  constexpr size_t kLineBytes = 64;
  if (first == nullptr) return;
  for (size_t offset = 0; offset < kBytes + kLineBytes / 2; offset += kLineBytes) {
    __builtin_prefetch(static_cast<const char*>(first) + offset);
  }
}

}  // namespace tenscope::detail
