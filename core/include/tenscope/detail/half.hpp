// Conversions between float and the two 16-bit formats. Narrowing rounds to nearest even.
#pragma once

#include <bit>
#include <cstdint>

namespace tenscope::detail {

inline float bf16_to_float(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline uint16_t float_to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if ((bits & 0x7fffffff) > 0x7f800000) return static_cast<uint16_t>(bits >> 16 | 0x40);
  return static_cast<uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

inline float f16_to_float(uint16_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t magnitude = bits & 0x7fffU;
  uint32_t wide = (magnitude << 13) + ((127 - 15) << 23);
  if (magnitude >= 0x7c00) wide |= 0x7f800000;
  if (magnitude < 0x400) wide = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>(sign | wide);
}

inline uint16_t float_to_f16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffff;
  uint32_t narrow = 0;
  if (magnitude > 0x7f800000) {
    narrow = 0x7e00;
  } else if (magnitude >= std::bit_cast<uint32_t>(65520.0F)) {
    narrow = 0x7c00;
  } else if (magnitude < std::bit_cast<uint32_t>(0x1p-14F)) {
    // Floats near 0.5 are 2^-24 apart, as f16 subnormals are, so the addition does the rounding.
    narrow = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0x7ff;
  } else {
    narrow = (magnitude - ((127 - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  }
  return static_cast<uint16_t>((bits >> 16 & 0x8000) | narrow);
}

}  // namespace tenscope::detail
