// Reading and writing numbers, a few at a time. Arithmetic is done in float or in 64-bit integers.
//
// The files of this folder are what the GPU's threads run. They also compile for the host, where
// the tests run them.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <stdexcept>

#include "anywhere.hpp"
#include "tenscope/detail/dtype.hpp"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

namespace tenscope::detail::cuda {

/// The neighbouring elements that one thread takes, where sizes and alignment allow more than one.
inline constexpr int kWideLanes = 4;

/// The kernels of a file. all.hpp joins the lists.
template <class... Kernels>
struct KernelList {};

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

// From an element to a float, and back. A floating type that is missing here does not compile.
TENSCOPE_ANYWHERE float widen(float value) { return value; }
TENSCOPE_ANYWHERE void narrow(float value, float& to) { to = value; }
#ifdef __CUDA_ARCH__
TENSCOPE_ANYWHERE float widen(Half value) { return __half2float(__ushort_as_half(value.bits)); }
TENSCOPE_ANYWHERE float widen(BFloat16 value) {
  return __bfloat162float(__ushort_as_bfloat16(value.bits));
}
TENSCOPE_ANYWHERE void narrow(float value, Half& to) {
  to = {__half_as_ushort(__float2half_rn(value))};
}
TENSCOPE_ANYWHERE void narrow(float value, BFloat16& to) {
  to = {__bfloat16_as_ushort(__float2bfloat16_rn(value))};
}
#else
TENSCOPE_ANYWHERE float widen(Half value) { return f16_to_float(value.bits); }
TENSCOPE_ANYWHERE float widen(BFloat16 value) { return bf16_to_float(value.bits); }
TENSCOPE_ANYWHERE void narrow(float value, Half& to) { to = {float_to_f16(value)}; }
TENSCOPE_ANYWHERE void narrow(float value, BFloat16& to) { to = {float_to_bf16(value)}; }
#endif

// The type is a value, not a template argument: all threads take the same branch, and these
// kernels wait for memory anyway, so one kernel can serve f32, f16 and bf16 in any mix.

/// From a floating tensor.
template <int kLanes>
TENSCOPE_ANYWHERE Floats<kLanes> load(Source source, int64_t index) {
  Floats<kLanes> values = {};
  visit_dtype(source.dtype, [&]<class T>(ElementType<T>) {
    if constexpr (!std::is_integral_v<T>) {
      const auto stored = read_pack<T, kLanes>(source.data, index);
      for (int lane = 0; lane < kLanes; ++lane) values[lane] = widen(stored[lane]);
    }
  });
  return values;
}

template <int kLanes>
TENSCOPE_ANYWHERE void store(Destination to, int64_t index, const Floats<kLanes>& values) {
  visit_dtype(to.dtype, [&]<class T>(ElementType<T>) {
    if constexpr (!std::is_integral_v<T>) {
      Pack<T, kLanes> stored;
      for (int lane = 0; lane < kLanes; ++lane) narrow(values[lane], stored[lane]);
      write_pack(to.data, index, stored);
    }
  });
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

/// From a tensor that is not floating.
TENSCOPE_ANYWHERE int64_t load_integer(Source source, int64_t index) {
  return visit_dtype(source.dtype, [&]<class T>(ElementType<T>) -> int64_t {
    if constexpr (std::is_same_v<T, bool>) {
      return read_pack<uint8_t, 1>(source.data, index)[0] != 0 ? 1 : 0;
    } else if constexpr (std::is_integral_v<T>) {
      return read_pack<T, 1>(source.data, index)[0];
    } else {
      return 0;
    }
  });
}

/// Wraps a value that the type cannot hold.
TENSCOPE_ANYWHERE void store_integer(Destination to, int64_t index, int64_t value) {
  visit_dtype(to.dtype, [&]<class T>(ElementType<T>) {
    if constexpr (std::is_integral_v<T>) static_cast<T*>(to.data)[index] = static_cast<T>(value);
  });
}

/// An integer rounds towards zero and saturates, and NaN becomes 0.
TENSCOPE_ANYWHERE int64_t to_integer(float value, DType dtype) {
  return visit_dtype(dtype, [=]<class T>(ElementType<T>) -> int64_t {
    if constexpr (std::is_same_v<T, bool>) {
      return value != 0 ? 1 : 0;
    } else if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      if (value >= static_cast<float>(Limits::max())) return Limits::max();
      if (value > static_cast<float>(Limits::min())) return static_cast<int64_t>(value);
      return value < 0 ? Limits::min() : 0;
    } else {
      return 0;
    }
  });
}

struct Sum {
  TENSCOPE_ANYWHERE float operator()(float a, float b) const { return a + b; }
};

/// NaN wins, as it does in PyTorch.
struct Max {
  TENSCOPE_ANYWHERE float operator()(float a, float b) const { return a > b || a != a ? a : b; }
};

}  // namespace tenscope::detail::cuda
