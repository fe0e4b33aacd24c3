// One call of cuDNN as a plain value.
#pragma once

#include <array>
#include <compare>
#include <cstdint>

#include "tenscope/shape.hpp"

namespace tenscope::detail::cuda {

/// y = relu(convolution(x, weight) + residual + bias), summed in f32. The last three parts are
/// optional. All tensors have one type, and are dense and channels-last.
struct Convolution {
  /// No engine asks for more.
  static constexpr int64_t kFullAlignmentBytes = 16;

  /// In PyTorch's order: [batch, channels, height, width]. The weight's second size gives the
  /// groups. Its first counts the channels of y, or those of x if the convolution is transposed.
  std::array<int64_t, 4> x{}, weight{}, y{};
  std::array<int64_t, 2> stride{}, padding{}, dilation{};
  bool transposed = false;
  DType dtype = DType::f32;
  bool allows_tf32 = false;
  /// A power of two that every address is a multiple of.
  int64_t alignment_bytes = kFullAlignmentBytes;
  bool has_bias = false, has_residual = false, relu = false;

  friend auto operator<=>(const Convolution&, const Convolution&) = default;
};

struct ConvolutionArguments {
  const void* x = nullptr;
  const void* weight = nullptr;
  void* y = nullptr;
  /// Aligned to 256 bytes.
  void* workspace = nullptr;
  const void* bias = nullptr;
  /// It may be `y`.
  const void* residual = nullptr;
};

}  // namespace tenscope::detail::cuda
