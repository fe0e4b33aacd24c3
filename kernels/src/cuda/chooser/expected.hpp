// Single results of the ops that have candidates, computed on the host in double.
#pragma once

#include <span>
#include <vector>

#include "tenscope/detail/ops/matrix.hpp"

namespace tenscope::detail::cuda {

/// An operand whose storage repeats `values` over and over, so that the host needs no copy of it.
struct PeriodicOperand {
  Shape shape, strides;
  /// Of the first element in the storage.
  int64_t offset = 0;
  /// Empty for an operand that is left out.
  std::vector<float> values;

  /// The index is broadcast, as NumPy does it. An operand that is left out is 0 everywhere.
  double operator[](const Shape& index) const;
};

/// Whether `expected_value` knows the op.
bool has_expected_values(const Op& op);

/// Of the activations it knows ReLU and the GELUs.
double expected_value(const Op& op, std::span<const PeriodicOperand> inputs, const Shape& index);

}  // namespace tenscope::detail::cuda
