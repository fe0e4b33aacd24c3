// An op of your own, which runs and is reported like a built-in one. See docs/library.md.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenscope/error.hpp"
#include "tenscope/tensor.hpp"

namespace tenscope {

/// The arithmetic of one call.
struct OpCost {
  /// Multiply-adds of convolutions and matrix products. Each counts twice in a report's `flops`.
  int64_t macs = 0;
  /// All other arithmetic, which counts in `executed_flops` alone.
  int64_t other_flops = 0;
};

/// Row-major values, valid during the call that they are given to.
struct OpInput {
  Shape shape;
  std::span<const float> values;
};

/// Row-major and uninitialised. It overlaps no input.
struct OpOutput {
  Shape shape;
  std::span<float> values;
};

/// Threads may call the three functions at once. What they throw reaches the caller unchanged.
struct OpDefinition {
  /// The op's `kind` in reports.
  std::string name;
  /// The shape of the result. It should throw `InvalidInput` for inputs that don't fit.
  std::function<Shape(std::span<const Shape> inputs)> shape;
  /// Left out for an op that does no arithmetic.
  std::function<OpCost(std::span<const Shape> inputs, const Shape& output)> cost;
  /// Writes the whole output, on the calling thread; it is not called for an empty one. Equal
  /// inputs must give equal results, since an op on weights alone is computed once.
  std::function<void(std::span<const OpInput> inputs, const OpOutput& output)> cpu;
  /// Says that each element of the result depends only on the same element of each input. The
  /// inputs are broadcast, and `shape` is left out. `cpu` then gets all as vectors of one length,
  /// in whatever order the elements lie in memory, so that none is copied into another layout.
  bool elementwise = false;
};

/// A handle: copies are the same op. It takes and gives f32, and runs on the CPU; on a GPU it
/// throws `Unavailable`.
class CustomOp {
 public:
  static constexpr int kMaxInputs = 16;

  /// Throws `InvalidInput` if the name, the CPU function or a needed shape rule is missing.
  explicit CustomOp(OpDefinition definition);

  Tensor operator()(std::span<const Tensor> inputs, Where where = Where::current()) const;
  Tensor operator()(std::initializer_list<Tensor> inputs, Where where = Where::current()) const {
    return (*this)(std::span(inputs.begin(), inputs.size()), where);
  }
  Tensor operator()(const Tensor& input, Where where = Where::current()) const {
    return (*this)(std::span(&input, 1), where);
  }

 private:
  std::shared_ptr<const OpDefinition> definition_;
  uint64_t serial_;
};

/// An ONNX node's attributes by name. One number is a list of one.
struct NodeAttributes {
  std::map<std::string, std::vector<int64_t>> integers;
  std::map<std::string, std::vector<float>> floats;
  std::map<std::string, std::string> strings;
};

/// What stands for an ONNX node of one output.
struct CustomNode {
  /// For nodes without attributes.
  CustomNode(CustomOp plain) : op(std::move(plain)) {}
  /// A function from a node's `NodeAttributes` to its op, which is called once for each node.
  template <class Make>
    requires std::is_invocable_r_v<CustomOp, Make, const NodeAttributes&>
  CustomNode(Make function) : make(std::move(function)) {}

  std::optional<CustomOp> op;
  std::function<CustomOp(const NodeAttributes&)> make;
};

/// By the op's type with its domain, such as "com.example.Snake", or by one node's name. They
/// replace tenscope's own op of that type, and the model's function of that name.
using CustomNodes = std::map<std::string, CustomNode>;

}  // namespace tenscope
