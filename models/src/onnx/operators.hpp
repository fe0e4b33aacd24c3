// The operators that can be imported. Each is spelled out in the runtime's ops.
#pragma once

#include <span>

#include "onnx/node_call.hpp"

namespace tenscope::detail::onnx {

inline constexpr int64_t kNewestOpset = 29;

inline constexpr std::string_view kConvAttributes =
    "auto_pad dilations group kernel_shape pads strides";

/// A node's outputs. Or else the arguments for one of its subgraphs, after which the operator is
/// called again.
struct Results {
  Results(Tensor one) : values{Value(std::move(one))} {}
  Results(const std::vector<Tensor>& several) : values(several.begin(), several.end()) {}
  Results(std::vector<Value> any, const Body* called = nullptr)
      : values(std::move(any)), subgraph(called) {}
  std::vector<Value> values;
  const Body* subgraph = nullptr;
};

/// For an operator that takes other ops than one of its own meaning. While this lives, reports call
/// those by the node's op, and so blame nothing that the model doesn't have.
class SpelledOut {
 public:
  explicit SpelledOut(const NodeCall& call);

 private:
  OriginScope scope_;
};

template <Results (*kLower)(const NodeCall&)>
Results spelled(const NodeCall& call) {
  const SpelledOut scope(call);
  return kLower(call);
}

struct Operator {
  /// What the first input may hold.
  enum class Takes : uint8_t { anything, floats, numbers, integers, booleans };
  static constexpr size_t kMany = ~size_t{0};

  std::string_view name;
  Results (*lower)(const NodeCall&);
  /// The oldest opset whose form of it is understood.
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
std::span<const Operator> padding_operators();
std::span<const Operator> einsum_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> selecting_operators();
std::span<const Operator> reducing_operators();
std::span<const Operator> normalizing_operators();
std::span<const Operator> convolution_operators();
std::span<const Operator> pooling_operators();
std::span<const Operator> matrix_operators();
std::span<const Operator> attention_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> sampling_operators();
std::span<const Operator> signal_operators();
std::span<const Operator> control_operators();
std::span<const Operator> quantized_operators();
std::span<const Operator> fused_operators();

/// The result of the standard operator `op` for other inputs, with the attributes of `call`.
Tensor lower_as(std::string_view op, const NodeCall& call, const std::vector<Tensor>& inputs,
                int64_t opset = kNewestOpset);

/// Applies a node's `custom` op.
const Operator& custom_operator();

/// All of them, sorted by name.
const std::vector<Operator>& all_operators();
/// Null if there is none.
const Operator* find_operator(std::string_view name);

}  // namespace tenscope::detail::onnx
