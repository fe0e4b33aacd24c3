// Copies of four-byte elements whose source and result are contiguous along different axes.
#pragma once

#include <cstring>
#include <optional>

#include "cpu/strided_loop.hpp"

namespace tenscope::detail::cpu {

/// Of four by four elements, which may lie anywhere.
template <class In, class Out>
inline void transpose_quads(const In* in, int64_t in_stride, Out* out, int64_t out_stride) {
  static_assert(sizeof(In) == 4 && sizeof(Out) == 4);
  using Quad = uint32_t __attribute__((vector_size(16)));
  const auto row = [=](int64_t i) {
    Quad it;
    std::memcpy(&it, in + i * in_stride, sizeof(it));
    return it;
  };
  const auto low = [](Quad a, Quad b) -> Quad { return __builtin_shufflevector(a, b, 0, 4, 1, 5); };
  const auto high = [](Quad a, Quad b) -> Quad {
    return __builtin_shufflevector(a, b, 2, 6, 3, 7);
  };
  const auto put = [=](int64_t i, Quad it) { std::memcpy(out + i * out_stride, &it, sizeof(it)); };
  const Quad even_low = low(row(0), row(2));
  const Quad odd_low = low(row(1), row(3));
  const Quad even_high = high(row(0), row(2));
  const Quad odd_high = high(row(1), row(3));
  put(0, low(even_low, odd_low));
  put(1, high(even_low, odd_low));
  put(2, low(even_high, odd_high));
  put(3, high(even_high, odd_high));
}

class Transposition {
 public:
  /// Unset if the copy is of another kind, or too small to gain.
  static std::optional<Transposition> of(const Shape& shape, const Shape& in_strides,
                                         const Shape& out_strides);

  void operator()(const Launch& launch, const void* in, void* out) const;

  /// Neighbouring axes that both tensors lay out as one.
  struct Side {
    int64_t size = 1;
    /// In the tensor that is not contiguous along it.
    int64_t stride = 0;
  };

 private:
  Transposition(Side read, Side written, const StridedLoop<2>& matrices)
      : read_(read), written_(written), matrices_(matrices) {}

  Side read_;
  Side written_;
  StridedLoop<2> matrices_;
};

}  // namespace tenscope::detail::cpu
