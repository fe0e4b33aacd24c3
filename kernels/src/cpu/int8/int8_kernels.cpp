// Highway includes this file once for each target, and with it the *-inl.hpp files.
#include "cpu/int8/int8_kernels.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <numbers>
#include <vector>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "cpu/simd/simd_kernels.hpp"
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/int8/int8_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "cpu/simd/target-inl.hpp"

#include "cpu/simd/math-inl.hpp"

#include "cpu/int8/dot-inl.hpp"

#include "cpu/int8/bytes-inl.hpp"

#include "cpu/int8/epilogue-inl.hpp"

#include "cpu/int8/softmax-inl.hpp"
#include "cpu/int8/tile-inl.hpp"
#include "cpu/int8/winograd-inl.hpp"

namespace tenscope::detail::cpu::HWY_NAMESPACE {

template <class Bounded, class Narrow, class Wide>
constexpr Int8Kernels int8_kernels(std::string_view name) {
  return {name,
          kName,
          kLanes,
          kInt8Vectors * kLanes,
          {Bounded::kA, Bounded::kWeightBytes, multiply_words<Bounded, false>, nullptr},
          kFormat<Narrow>,
          kFormat<Wide>,
          spin_dots<Bounded>,
          finish_sums,
          softmax_of_sums,
          int8_winograd_input,
          int8_winograd_weights,
          int8_winograd_output,
          convert_bytes,
          interleave_lines,
          interleave_planes,
          range_of_values,
          quantize_values,
          quantize_rows,
          quantize_tokens,
          dequantize_values,
          add_bytes,
          maximum_of_bytes};
}

[[maybe_unused]] constexpr Int8Kernels kPlainInt8 =
    int8_kernels<BoundedDot, PairDot<1>, PairDot<2>>(kName);
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON
constexpr Int8Kernels kDotInt8 = int8_kernels<ByteDot, ByteDot, FusedPairDot>(kDotName);
#endif

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace tenscope::detail::cpu {
namespace {

// Whether a CPU that runs the target also has its dot product of bytes.
bool has_byte_dot([[maybe_unused]] std::string_view target) {
#if defined(__x86_64__)
  constexpr unsigned kAvx512Vnni = 1U << 11;
  constexpr unsigned kAvxVnni = 1U << 4;
  unsigned eax = 0;
  unsigned ecx = 0;
  unsigned other = 0;
  __get_cpuid_count(7, 0, &eax, &other, &ecx, &other);
  if (target == "avx512") return (ecx & kAvx512Vnni) != 0;
  if (eax < 1) return false;
  __get_cpuid_count(7, 1, &eax, &other, &ecx, &other);
  return (eax & kAvxVnni) != 0;
#elif defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

}  // namespace

std::vector<const Int8Kernels*> compiled_int8_kernels() {
  std::vector<const Int8Kernels*> all = {HWY_CHOOSE_AVX3(kDotInt8),   HWY_CHOOSE_AVX3(kPlainInt8),
                                         HWY_CHOOSE_AVX2(kDotInt8),   HWY_CHOOSE_AVX2(kPlainInt8),
                                         HWY_CHOOSE_SSE4(kPlainInt8), HWY_CHOOSE_NEON(kDotInt8),
                                         HWY_CHOOSE_NEON(kPlainInt8)};
  std::erase(all, nullptr);
  const Int8Kernels* baseline = &HWY_STATIC_DISPATCH(kPlainInt8);
  if (std::ranges::count(all, baseline) == 0) all.push_back(baseline);
  return all;
}

std::span<const Int8Kernels* const> supported_int8_kernels() {
  static const auto* const supported = [] {
    auto* list = new std::vector(compiled_int8_kernels());
    std::erase_if(*list, [](const Int8Kernels* kernels) {
      const std::string_view target = kernels->float_target;
      return std::ranges::count(supported_simd_kernels(), target, &SimdKernels::name) == 0 ||
             (kernels->has_dot() && !has_byte_dot(target));
    });
    return list;
  }();
  return *supported;
}

}  // namespace tenscope::detail::cpu
#endif
