// An op of your own, which runs and is reported like a built-in one. See docs/library.md.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>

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
};

/// A handle: copies are the same op. It takes and gives f32, and runs on the CPU; on a GPU it
/// throws `Unavailable`.
class CustomOp {
 public:
  static constexpr int kMaxInputs = 16;

  /// Throws `InvalidInput` if the name, the shape rule or the CPU function is missing.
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

}  // namespace tenscope
