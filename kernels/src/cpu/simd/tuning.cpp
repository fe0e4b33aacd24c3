#include "cpu/simd/tuning.hpp"

#include <algorithm>
#include <cmath>

namespace tenscope::detail::cpu {
namespace {

// Of the CPUs with AVX-512, which AMD has from Zen 4 on.
bool is_zen5_or_later() {
#if defined(__x86_64__)
  return __builtin_cpu_is("amd") && !__builtin_cpu_is("amdfam19h");
#else
  return false;
#endif
}

bool is_intel() {
#if defined(__x86_64__)
  return __builtin_cpu_is("intel");
#else
  return false;
#endif
}

}  // namespace

RowStreams Tuning::row_streams(int64_t weight_bytes, int threads) const {
  if (weight_bytes <= threads * l2_bytes) return {};
  return weight_bytes <= last_cache_bytes ? cache_streams : memory_streams;
}

Tuning Tuning::for_l2(int64_t bytes) const {
  const double ratio = static_cast<double>(bytes) / static_cast<double>(l2_bytes);
  const int doublings = std::clamp(static_cast<int>(std::lround(std::log2(ratio))), -2, 2);
  Tuning fitted = *this;
  for (int64_t* size : {&fitted.l2_bytes, &fitted.kc, &fitted.a_block_elements,
                        &fitted.small_weight_elements, &fitted.most_prefetch_elements,
                        &fitted.balanced_block_elements, &fitted.winograd_block_elements,
                        &fitted.winograd_small_weight_elements, &fitted.winograd_streaming_tiles,
                        &fitted.int8_block_bytes, &fitted.int8_small_weight_bytes}) {
    *size = std::llround(std::ldexp(static_cast<double>(*size), doublings));
  }
  return fitted;
}

std::optional<int64_t> l2_bytes_per_core(std::span<const CacheLevel> caches) {
  const auto l2 = std::ranges::find(caches, 2, &CacheLevel::level);
  if (l2 == caches.end() || l2->size_bytes <= 0) return std::nullopt;
  // Two CPUs are the threads of one core, and more are a cluster of cores.
  return l2->size_bytes / (l2->shared_by_cpus > 2 ? l2->shared_by_cpus : 1);
}

Tuning tuning_here(std::string_view target, const Tuning& general) {
  if (target == "avx2" && is_intel()) return kIntelAvx2Tuning;
  return target == "avx512" && is_zen5_or_later() ? kZen5Tuning : general;
}

}  // namespace tenscope::detail::cpu
