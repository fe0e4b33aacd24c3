// The operators that can be imported. Each is spelled out in the runtime's ops.
#pragma once

#include <span>

#include "onnx/node_call.hpp"

namespace tenscope::detail::onnx {

inline constexpr int64_t kNewestOpset = 29;

inline constexpr std::string_view kConvAttributes =
    "auto_pad dilations group kernel_shape pads strides";

/// A node's outputs.
struct Results {
  Results(Tensor one) : tensors{std::move(one)} {}
  Results(std::vector<Tensor> several) : tensors(std::move(several)) {}
  std::vector<Tensor> tensors;
};

struct Operator {
  /// What the first input may hold.
  enum class Takes : uint8_t { anything, floats, numbers, integers, booleans };
  static constexpr size_t kMany = ~size_t{0};

  std::string_view name;
  Results (*lower)(const NodeCall&);
  /// The oldest opset in which it means what it does in opset 11.
  int since;
  Takes takes;
  size_t most_inputs = 1;
  /// Those that it understands, with spaces between them.
  std::string_view attributes = {};
  size_t most_outputs = 1;

  bool understands(std::string_view attribute) const;
  bool accepts(DType dtype) const;
};

std::span<const Operator> elementwise_operators();
std::span<const Operator> source_operators();
std::span<const Operator> shape_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> reducing_operators();
std::span<const Operator> window_operators();
std::span<const Operator> matrix_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> quantized_operators();
std::span<const Operator> fused_operators();

/// All of them, sorted by name.
const std::vector<Operator>& all_operators();
/// Null if there is none.
const Operator* find_operator(std::string_view name);

}  // namespace tenscope::detail::onnx
