// Reading and writing numbers, a few at a time. Arithmetic is done in float or in 64-bit integers.
//
// The files of this folder are what the GPU's threads run. They also compile for the host, where
// the tests run them.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <stdexcept>

#include "anywhere.hpp"
#include "tenscope/detail/half.hpp"
#include "tenscope/shape.hpp"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

namespace tenscope::detail::cuda {

/// The neighbouring elements that one thread takes, where sizes and alignment allow more than one.
inline constexpr int kWideLanes = 4;

struct Source {
  const void* data = nullptr;
  DType dtype = DType::f32;
};

struct Destination {
  void* data = nullptr;
  DType dtype = DType::f32;
};

/// Moved by one instruction, which faults unless the address is a multiple of the size.
template <class T, int kLanes>
struct alignas(sizeof(T) * kLanes) Pack {
  T lanes[kLanes];
  TENSCOPE_ANYWHERE T& operator[](int lane) { return lanes[lane]; }
  TENSCOPE_ANYWHERE const T& operator[](int lane) const { return lanes[lane]; }
};

template <int kLanes>
using Floats = Pack<float, kLanes>;

inline void fault_unless_aligned(const void* address, size_t bytes) {
  if (reinterpret_cast<uintptr_t>(address) % bytes != 0)
    throw std::logic_error("misaligned access");
}

template <class T, int kLanes>
TENSCOPE_ANYWHERE Pack<T, kLanes> read_pack(const void* base, int64_t index) {
  const T* first = static_cast<const T*>(base) + index;
#ifdef __CUDA_ARCH__
  return *reinterpret_cast<const Pack<T, kLanes>*>(first);
#else
  Pack<T, kLanes> pack;
  fault_unless_aligned(first, sizeof pack);
  std::memcpy(&pack, first, sizeof pack);
  return pack;
#endif
}

template <class T, int kLanes>
TENSCOPE_ANYWHERE void write_pack(void* base, int64_t index, const Pack<T, kLanes>& pack) {
  T* first = static_cast<T*>(base) + index;
#ifdef __CUDA_ARCH__
  *reinterpret_cast<Pack<T, kLanes>*>(first) = pack;
#else
  fault_unless_aligned(first, sizeof pack);
  std::memcpy(first, &pack, sizeof pack);
#endif
}

TENSCOPE_ANYWHERE float widen(uint16_t bits, DType dtype) {
#ifdef __CUDA_ARCH__
  return dtype == DType::f16 ? __half2float(__ushort_as_half(bits))
                             : __bfloat162float(__ushort_as_bfloat16(bits));
#else
  return dtype == DType::f16 ? f16_to_float(bits) : bf16_to_float(bits);
#endif
}

TENSCOPE_ANYWHERE uint16_t narrow(float value, DType dtype) {
#ifdef __CUDA_ARCH__
  return dtype == DType::f16 ? __half_as_ushort(__float2half_rn(value))
                             : __bfloat16_as_ushort(__float2bfloat16_rn(value));
#else
  return dtype == DType::f16 ? float_to_f16(value) : float_to_bf16(value);
#endif
}

// The type is a value, not a template argument: all threads take the same branch, and these
// kernels wait for memory anyway, so one kernel can serve f32, f16 and bf16 in any mix.

template <int kLanes>
TENSCOPE_ANYWHERE Floats<kLanes> load(Source source, int64_t index) {
  if (source.dtype == DType::f32) return read_pack<float, kLanes>(source.data, index);
  const auto bits = read_pack<uint16_t, kLanes>(source.data, index);
  Floats<kLanes> values;
  for (int lane = 0; lane < kLanes; ++lane) values[lane] = widen(bits[lane], source.dtype);
  return values;
}

template <int kLanes>
TENSCOPE_ANYWHERE void store(Destination to, int64_t index, const Floats<kLanes>& values) {
  if (to.dtype == DType::f32) return write_pack(to.data, index, values);
  Pack<uint16_t, kLanes> bits;
  for (int lane = 0; lane < kLanes; ++lane) bits[lane] = narrow(values[lane], to.dtype);
  write_pack(to.data, index, bits);
}

template <int kLanes>
TENSCOPE_ANYWHERE Floats<kLanes> splat(float value) {
  Floats<kLanes> values;
  for (int lane = 0; lane < kLanes; ++lane) values[lane] = value;
  return values;
}

/// Neighbouring elements, or one element for all lanes if it `repeats`.
template <int kLanes>
TENSCOPE_ANYWHERE Floats<kLanes> load(Source source, int64_t index, bool repeats) {
  return repeats ? splat<kLanes>(load<1>(source, index)[0]) : load<kLanes>(source, index);
}

/// `is_floating`, which a GPU cannot call.
TENSCOPE_ANYWHERE bool holds_floats(DType dtype) {
  return dtype == DType::f32 || dtype == DType::f16 || dtype == DType::bf16;
}

/// From a tensor that is not floating.
TENSCOPE_ANYWHERE int64_t load_integer(Source source, int64_t index) {
  if (source.dtype == DType::i64) return read_pack<int64_t, 1>(source.data, index)[0];
  if (source.dtype == DType::i32) return read_pack<int32_t, 1>(source.data, index)[0];
  return read_pack<uint8_t, 1>(source.data, index)[0] != 0 ? 1 : 0;
}

/// Wraps a value that i32 cannot hold.
TENSCOPE_ANYWHERE void store_integer(Destination to, int64_t index, int64_t value) {
  if (to.dtype == DType::i64) {
    static_cast<int64_t*>(to.data)[index] = value;
  } else if (to.dtype == DType::i32) {
    static_cast<int32_t*>(to.data)[index] = static_cast<int32_t>(value);
  } else {
    static_cast<uint8_t*>(to.data)[index] = value != 0 ? 1 : 0;
  }
}

TENSCOPE_ANYWHERE int64_t saturated(int64_t value, DType dtype) {
  if (dtype != DType::i32) return value;
  if (value > INT32_MAX) return INT32_MAX;
  return value < INT32_MIN ? INT32_MIN : value;
}

/// An integer rounds towards zero and saturates, and NaN becomes 0.
template <class Real>
TENSCOPE_ANYWHERE int64_t to_integer(Real value, DType dtype) {
  if (dtype == DType::boolean) return value != 0 ? 1 : 0;
  if (value >= 0x1p63F) return saturated(INT64_MAX, dtype);
  if (value > -0x1p63F) return saturated(static_cast<int64_t>(value), dtype);
  return value < 0 ? saturated(INT64_MIN, dtype) : 0;
}

struct Sum {
  TENSCOPE_ANYWHERE float operator()(float a, float b) const { return a + b; }
};

/// NaN wins, as it does in PyTorch.
struct Max {
  TENSCOPE_ANYWHERE float operator()(float a, float b) const { return a > b || a != a ? a : b; }
};

}  // namespace tenscope::detail::cuda
