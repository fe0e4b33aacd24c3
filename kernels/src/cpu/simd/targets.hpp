// The SIMD targets that Highway compiles for. It comes before Highway's own headers.
#pragma once

// Register tiles are arrays of vectors, which needs vectors of a known size; the rest are variants
// that would add nothing to float arithmetic.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
