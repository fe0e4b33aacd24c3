// `ResampleOp`, for any axes of a tensor.
#pragma once

#include <map>
#include <string_view>

#include "tenscope/tensor.hpp"

namespace tenscope::detail::onnx {

/// For one axis: integers [outputs, taps], and their weights unless there is one tap.
struct Taps {
  Tensor indices;
  Tensor weights = {};
};

/// All the axes have weights, or none has.
Tensor resampled(Tensor x, std::string_view purpose, const std::map<int, Taps>& by_axis);

}  // namespace tenscope::detail::onnx
