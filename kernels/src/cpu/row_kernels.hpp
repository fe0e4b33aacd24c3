// Arithmetic on contiguous rows. Each kernel set has its own, and the ops built on them are shared.
#pragma once

#include <span>

#include "tenscope/detail/ops/elementwise.hpp"
#include "tenscope/detail/ops/reduction.hpp"

namespace tenscope::detail::cpu {

/// A row, or one value that stands for a whole row.
struct RowOperand {
  const float* values;
  bool repeated = false;
};

/// What makes a softmax that of `scale * x + mask`.
struct SoftmaxTerms {
  /// Positive.
  float scale = 1;
  /// Its values are null if there is none.
  RowOperand mask{};
  /// Whether a row of nothing but minus infinity gives zeros, and not NaN.
  bool zeros_if_all_masked = false;
};

/// `out` may be the same row as an input. A NaN always reaches the result. `Reduction::mean` is
/// taken as a sum, which the caller scales.
struct RowKernels {
  void (*activate)(Activation, const float* x, std::span<float> out);
  void (*arithmetic)(Arithmetic, RowOperand a, RowOperand b, std::span<float> out);
  void (*layer_norm)(const float* x, const float* weight, const float* bias, float epsilon,
                     std::span<float> out);
  void (*softmax)(const float* x, const SoftmaxTerms& terms, std::span<float> out);
  float (*reduce)(Reduction, std::span<const float> x);
  /// out[i] = scale * reduction of rows[..][i]. Only the first row may be `out`.
  void (*combine)(Reduction, std::span<const float* const> rows, float scale, std::span<float> out);
};

inline std::span<float> row_at(float* first, int64_t size) {
  return {first, static_cast<size_t>(size)};
}

}  // namespace tenscope::detail::cpu
