// One call of cuBLASLt as a plain value, in its own column-major terms.
#pragma once

#include <compare>
#include <cstdint>

#include "tenscope/shape.hpp"

namespace tenscope::detail::cuda {

/// A column-major matrix as it is stored. Sizes are in elements.
struct GemmMatrix {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t leading = 0;
  int64_t batch_stride = 0;
  DType dtype = DType::f32;
  /// A power of two that the address is a multiple of.
  int64_t alignment_bytes = 0;
  friend auto operator<=>(const GemmMatrix&, const GemmMatrix&) = default;
};

/// d = activation(alpha op(a) b + c + bias) for each batch, summed in f32. The last three parts are
/// optional. `c` is laid out as `d` and may be `d`; `bias` has one value per row of `d`, in its
/// type.
struct Gemm {
  GemmMatrix a, b, d;
  bool transposes_a = false;
  int64_t batches = 1;
  bool allows_tf32 = false;
  /// 0 for a part that is left out.
  int64_t c_alignment_bytes = 0;
  int64_t bias_alignment_bytes = 0;
  enum class Epilogue : uint8_t { none, relu, gelu_tanh };
  Epilogue activation = Epilogue::none;

  bool has_c() const { return c_alignment_bytes != 0; }
  bool has_bias() const { return bias_alignment_bytes != 0; }
  friend auto operator<=>(const Gemm&, const Gemm&) = default;
};

struct GemmArguments {
  const void* a = nullptr;
  const void* b = nullptr;
  void* d = nullptr;
  /// Aligned to 256 bytes.
  void* workspace = nullptr;
  const void* c = nullptr;
  const void* bias = nullptr;
  float alpha = 1;
};

}  // namespace tenscope::detail::cuda
