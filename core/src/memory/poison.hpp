// Tells AddressSanitizer which bytes of a segment belong to no tensor. Other builds get no code.
#pragma once

#include "tenscope/detail/allocator.hpp"

// GCC defines this by itself, and the `sanitize` preset does so for Clang.
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace tenscope::detail {

#ifdef __SANITIZE_ADDRESS__
inline void poison(const MemorySource& source, const std::byte* address, int64_t bytes) {
  if (source.device().is_cpu()) __asan_poison_memory_region(address, bytes);
}
inline void unpoison(const MemorySource& source, const std::byte* address, int64_t bytes) {
  if (source.device().is_cpu()) __asan_unpoison_memory_region(address, bytes);
}
#else
inline void poison(const MemorySource& /*source*/, const std::byte* /*at*/, int64_t /*bytes*/) {}
inline void unpoison(const MemorySource& /*source*/, const std::byte* /*at*/, int64_t /*bytes*/) {}
#endif

}  // namespace tenscope::detail
