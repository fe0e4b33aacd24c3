// The two 16-bit float formats. Narrowing rounds to nearest even. The conversions have no branches,
// so that loops over them vectorise.
#pragma once

#include <bit>
#include <cstdint>

namespace tenscope::detail {

struct Half {
  uint16_t bits;
};

struct BFloat16 {
  uint16_t bits;
};

/// `condition ? a : b` by a mask, so that the compiler computes both sides.
constexpr int32_t blend(bool condition, int32_t a, int32_t b) {
  const int32_t mask = -static_cast<int32_t>(condition);
  return (a & mask) | (b & ~mask);
}

inline float bf16_to_float(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline uint16_t float_to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const bool is_nan = static_cast<int32_t>(bits & 0x7fffffff) > 0x7f800000;
  const auto quiet = static_cast<int32_t>(bits >> 16 | 0x40);
  const auto rounded = static_cast<int32_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
  return static_cast<uint16_t>(blend(is_nan, quiet, rounded));
}

inline float f16_to_float(uint16_t bits) {
  const int32_t magnitude = bits & 0x7fff;
  const int32_t normal =
      ((magnitude << 13) + ((127 - 15) << 23)) | blend(magnitude >= 0x7c00, 0x7f800000, 0);
  const auto subnormal = std::bit_cast<int32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>((bits & 0x8000) << 16 | blend(magnitude < 0x400, subnormal, normal));
}

inline uint16_t float_to_f16(float value) {
  const auto bits = std::bit_cast<int32_t>(value);
  const int32_t magnitude = bits & 0x7fffffff;
  // Floats near 0.5 are 2^-24 apart, as f16 subnormals are, so the addition does the rounding.
  const int32_t subnormal = std::bit_cast<int32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0x7ff;
  int32_t narrow = (magnitude - ((127 - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  narrow = blend(magnitude < std::bit_cast<int32_t>(0x1p-14F), subnormal, narrow);
  narrow = blend(magnitude >= std::bit_cast<int32_t>(65520.0F), 0x7c00, narrow);
  narrow = blend(magnitude > 0x7f800000, 0x7e00, narrow);
  return static_cast<uint16_t>((bits >> 16 & 0x8000) | narrow);
}

}  // namespace tenscope::detail
