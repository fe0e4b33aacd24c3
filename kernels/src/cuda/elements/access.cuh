// Loads and stores in each form. Arithmetic is done in float or in 64-bit integers.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <limits>

#include "cuda/elements/functions.hpp"

#define TENSCOPE_DEVICE __device__ __forceinline__

namespace tenscope::detail::cuda {

template <int kLanes>
struct Floats {
  float lanes[kLanes];
  TENSCOPE_DEVICE float& operator[](int lane) { return lanes[lane]; }
  TENSCOPE_DEVICE float operator[](int lane) const { return lanes[lane]; }
};

/// `value(lane)` in each lane.
template <int kLanes, class Value>
TENSCOPE_DEVICE Floats<kLanes> per_lane(Value value) {
  Floats<kLanes> values;
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) values[lane] = value(lane);
  return values;
}

template <int kLanes>
TENSCOPE_DEVICE Floats<kLanes> splat(float value) {
  return per_lane<kLanes>([=](int) { return value; });
}

// From an element to a float, and back. A floating type that is missing here does not compile.
TENSCOPE_DEVICE float widen(float value) { return value; }
TENSCOPE_DEVICE float widen(Half value) { return __half2float(__ushort_as_half(value.bits)); }
TENSCOPE_DEVICE float widen(BFloat16 value) { return __uint_as_float(uint32_t{value.bits} << 16); }
TENSCOPE_DEVICE void narrow(float value, float& to) { to = value; }
TENSCOPE_DEVICE void narrow(float value, Half& to) {
  to = {__half_as_ushort(__float2half_rn(value))};
}
TENSCOPE_DEVICE void narrow(float value, BFloat16& to) {
  to = {__bfloat16_as_ushort(__float2bfloat16_rn(value))};
}

/// Two 16-bit floats in a register.
template <class T>
TENSCOPE_DEVICE uint32_t narrow_pair(float low, float high) {
  const auto bits = [](auto pair) { return reinterpret_cast<const uint32_t&>(pair); };
  if constexpr (std::is_same_v<T, Half>) {
    return bits(__floats2half2_rn(low, high));
  } else {
    static_assert(std::is_same_v<T, BFloat16>);
    return bits(__floats2bfloat162_rn(low, high));
  }
}

/// 16 bytes of `T`, as they lie in memory.
template <class T>
struct Pack {
  static constexpr int kLanes = Packed<T>::kLanes;
  uint4 bits;

  TENSCOPE_DEVICE static Pack at(const void* data, int32_t index) {
    return {*reinterpret_cast<const uint4*>(static_cast<const T*>(data) + index)};
  }

  TENSCOPE_DEVICE static Pack of(const Floats<kLanes>& values) {
    const auto word = [&](int i) {
      if constexpr (sizeof(T) == 4) {
        return __float_as_uint(values[i]);
      } else {
        return narrow_pair<T>(values[2 * i], values[2 * i + 1]);
      }
    };
    return {{word(0), word(1), word(2), word(3)}};
  }

  TENSCOPE_DEVICE float operator[](int lane) const {
    const uint32_t words[] = {bits.x, bits.y, bits.z, bits.w};
    if constexpr (sizeof(T) == 4) {
      return __uint_as_float(words[lane]);
    } else {
      return widen(T{static_cast<uint16_t>(words[lane / 2] >> lane % 2 * 16)});
    }
  }
};

// In the general form a type is a value. All threads take the same branch on it.

TENSCOPE_DEVICE float load_one(General, Source source, int64_t index) {
  return visit_dtype(source.dtype, [&]<class T>(ElementType<T>) {
    if constexpr (std::is_integral_v<T>) {
      return 0.0F;
    } else {
      return widen(static_cast<const T*>(source.data)[index]);
    }
  });
}

TENSCOPE_DEVICE Floats<1> load(General form, Source source, int64_t index) {
  return {load_one(form, source, index)};
}

TENSCOPE_DEVICE void store(General, Destination to, int64_t index, Floats<1> value) {
  visit_dtype(to.dtype, [&]<class T>(ElementType<T>) {
    if constexpr (!std::is_integral_v<T>) narrow(value[0], static_cast<T*>(to.data)[index]);
  });
}

template <class T>
TENSCOPE_DEVICE float load_one(Packed<T>, Source source, int32_t index) {
  if (source.dtype == DType::f32) return static_cast<const float*>(source.data)[index];
  return widen(static_cast<const T*>(source.data)[index]);
}

template <class T, int kLanes = Packed<T>::kLanes>
TENSCOPE_DEVICE Floats<kLanes> load(Packed<T>, Source source, int32_t index) {
  if (sizeof(T) == 2 && source.dtype == DType::f32) {
    const auto low = Pack<float>::at(source.data, index);
    const auto high = Pack<float>::at(source.data, index + 4);
    return per_lane<kLanes>([&](int lane) { return lane < 4 ? low[lane % 4] : high[lane % 4]; });
  }
  const auto pack = Pack<T>::at(source.data, index);
  return per_lane<kLanes>([&](int lane) { return pack[lane]; });
}

template <class T>
TENSCOPE_DEVICE void store(Packed<T>, Destination to, int32_t index, Pack<T> pack) {
  *reinterpret_cast<uint4*>(static_cast<T*>(to.data) + index) = pack.bits;
}

template <class T>
TENSCOPE_DEVICE void store(Packed<T> form, Destination to, int32_t index,
                           const Floats<Packed<T>::kLanes>& values) {
  store(form, to, index, Pack<T>::of(values));
}

/// Neighbouring elements, or one element for all lanes if it `repeats`.
template <class Form>
TENSCOPE_DEVICE Floats<Form::kLanes> load(Form form, Source source, typename Form::Index index,
                                          bool repeats) {
  if (Form::kLanes > 1 && repeats) return splat<Form::kLanes>(load_one(form, source, index));
  return load(form, source, index);
}

/// For an operand of the result's type. It widens a lane only when that is read, so several of
/// these loads can be under way at once.
template <class T>
TENSCOPE_DEVICE Pack<T> fetch(Packed<T>, Source source, int32_t index) {
  return Pack<T>::at(source.data, index);
}

TENSCOPE_DEVICE Floats<1> fetch(General form, Source source, int64_t index) {
  return load(form, source, index);
}

/// e^x in two instructions. A result that would be subnormal is 0.
TENSCOPE_DEVICE float flushed_exp(float x) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x * 1.44269504F));
  return result;
}

/// The common activations branch once for all lanes.
template <int kLanes>
TENSCOPE_DEVICE Floats<kLanes> activated(Activation activation, const Floats<kLanes>& x) {
  const auto all = [&](Activation kind) {
    return per_lane<kLanes>([&](int lane) { return activated(kind, x[lane]); });
  };
  if (activation == Activation::gelu) [[likely]]
    return all(Activation::gelu);
  if (activation == Activation::none) return x;
  if (activation == Activation::relu) return all(Activation::relu);
  return all(activation);
}

/// From a tensor that is not floating.
TENSCOPE_DEVICE int64_t load_integer(Source source, int64_t index) {
  return visit_dtype(source.dtype, [&]<class T>(ElementType<T>) -> int64_t {
    if constexpr (std::is_same_v<T, bool>) {
      return static_cast<const uint8_t*>(source.data)[index] != 0 ? 1 : 0;
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<const T*>(source.data)[index];
    } else {
      return 0;
    }
  });
}

/// Wraps a value that the type cannot hold.
TENSCOPE_DEVICE void store_integer(Destination to, int64_t index, int64_t value) {
  visit_dtype(to.dtype, [&]<class T>(ElementType<T>) {
    if constexpr (std::is_integral_v<T>) static_cast<T*>(to.data)[index] = static_cast<T>(value);
  });
}

/// An integer rounds towards zero and saturates, and NaN becomes 0.
TENSCOPE_DEVICE int64_t to_integer(float value, DType dtype) {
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

}  // namespace tenscope::detail::cuda
