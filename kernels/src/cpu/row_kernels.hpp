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

/// (x - mean) * scale + shift, with one of each for a column.
struct Standardization {
  const float* means;
  const float* scales;
  const float* shifts;
  int64_t columns;
};

/// Those that the `blas` set takes from the tuned one.
struct SharedRows {
  void (*evaluate)(Function, const float* x, std::span<float> out);
  void (*clamp)(float low, float high, const float* x, std::span<float> out);
  void (*rms_norm)(const float* x, const float* weight, float epsilon, std::span<float> out);
  void (*log_softmax)(const float* x, std::span<float> out);
  /// The weighted sum of the rows, none of which is `out`.
  void (*blend)(std::span<const float* const> rows, const float* weights, std::span<float> out);
  /// out[i] = scale * reduction of row i, for rows of `length` that lie end to end.
  void (*reduce_rows)(Reduction, const float* x, int64_t length, float scale, std::span<float> out);
  void (*smallest_of_rows)(const float* x, int64_t length, std::span<float> out);
  /// The first in each row, where a NaN is the largest.
  void (*places_of_largest)(const float* x, int64_t length, std::span<int64_t> out);
  /// Adds x to the totals, and writes them.
  void (*accumulate)(const float* x, std::span<double> totals, float* out);
  /// Of x [rows, columns]: each column's mean, and the sum of its squared distances from that.
  void (*column_moments)(const float* x, int64_t rows, std::span<float> means, float* squares);
  void (*standardize)(const float* x, const Standardization& by, int64_t rows, float* out);
};

inline std::span<float> row_at(float* first, int64_t size) {
  return {first, static_cast<size_t>(size)};
}

}  // namespace tenscope::detail::cpu
