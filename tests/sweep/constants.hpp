#pragma once

#include <algorithm>

#include "tenscope/detail/constant.hpp"
#include "tenscope/tensor.hpp"

namespace tenscope::testing {

/// With the tensor's values, as a model's weights are held.
inline Tensor constant_of(const Tensor& tensor) {
  return detail::make_constant(tensor.shape(), [tensor](std::span<float> values) {
    std::ranges::copy(tensor.to_vector(), values.begin());
  });
}

}  // namespace tenscope::testing
