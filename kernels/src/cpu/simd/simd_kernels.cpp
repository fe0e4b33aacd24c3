// Highway includes this file once for each target, and with it the *-inl.hpp files.
#include "cpu/simd/simd_kernels.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <utility>
#include <vector>

#include "cpu/cpu_queue.hpp"
#include "cpu/simd/targets.hpp"
#include "scalar_math.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/simd_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "cpu/simd/target-inl.hpp"

#include "cpu/simd/math-inl.hpp"

#include "cpu/simd/rows-inl.hpp"
#include "cpu/simd/tile-inl.hpp"

#include "cpu/simd/prefetch-inl.hpp"

#include "cpu/simd/balance-inl.hpp"
#include "cpu/simd/functions-inl.hpp"
#include "cpu/simd/gemm-inl.hpp"
#include "cpu/simd/shared_rows-inl.hpp"
#include "cpu/simd/winograd-inl.hpp"

#include "cpu/simd/attention-inl.hpp"
#include "cpu/simd/depthwise-inl.hpp"
#include "cpu/simd/gemv-inl.hpp"

namespace tenscope::detail::cpu::HWY_NAMESPACE {

[[maybe_unused]] constexpr SimdKernels kKernels{
    kName,
    kTuning,
    kPanelWidth,
    {activate, arithmetic, layer_norm, softmax, reduce, combine},
    {evaluate, clamp_row, rms_norm, log_softmax, blend, reduce_rows, smallest_of_rows,
     places_of_largest, accumulate, column_moments, standardize},
    gemm<kTuning.interleaves>,
    balance_rows,
    {{{winograd_input<4>, winograd_output<4>},
      {winograd_input<6>, winograd_output<6>},
      {winograd_input<6, 4>, winograd_output<6, 4>},
      {winograd_input<5>, winograd_output<5>},
      {strassen_input, strassen_output}}},
    winograd_weights,
    {winograd_lines_input, winograd_lines_output},
    attend,
    kScoreStride,
    spin_multiply_adds,
    kLanes,
    kDepthwiseKernels,
    {depthwise_panel<1>, depthwise_panel<2>},
};

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace tenscope::detail::cpu {

std::span<const SimdKernels* const> supported_simd_kernels() {
  static const auto* const supported = [] {
    const std::initializer_list<std::pair<int64_t, const SimdKernels*>> compiled = {
        {HWY_AVX3, HWY_CHOOSE_AVX3(kKernels)},
        {HWY_AVX2, HWY_CHOOSE_AVX2(kKernels)},
        {HWY_SSE4, HWY_CHOOSE_SSE4(kKernels)},
        {HWY_NEON, HWY_CHOOSE_NEON(kKernels)},
    };
    auto* list = new std::vector<const SimdKernels*>;
    for (const auto& [target, kernels] : compiled) {
      if (kernels != nullptr && (hwy::SupportedTargets() & target) != 0) list->push_back(kernels);
    }
    const SimdKernels* baseline = &HWY_STATIC_DISPATCH(kKernels);
    if (std::ranges::find(*list, baseline) == list->end()) list->push_back(baseline);
    const std::vector<CacheLevel> caches = cache_levels();
    const std::optional<int64_t> l2_bytes = l2_bytes_per_core(caches);
    for (const SimdKernels*& kernels : *list) {
      auto* fitted = new SimdKernels(*kernels);
      fitted->tuning = tuning_here(kernels->name, kernels->tuning);
      if (l2_bytes) fitted->tuning = fitted->tuning.for_l2(*l2_bytes);
      if (!caches.empty()) fitted->tuning.last_cache_bytes = caches.back().size_bytes;
      kernels = fitted;
    }
    return list;
  }();
  return *supported;
}

}  // namespace tenscope::detail::cpu
#endif
