// Constants: tensors that are a recipe rather than data.
//
// A model's weights are constants. An op whose inputs are all constants gives another, so folding
// and packing are ordinary ops, and only the end of each chain is ever kept in memory.
#pragma once

#include <functional>
#include <span>

#include "tenscope/detail/storage.hpp"

namespace tenscope::detail {

/// An f32 constant whose row-major values `fill` writes on demand. It may be called many times,
/// from any thread, and must give the same values each time.
Tensor make_constant(const Shape& shape, std::function<void(std::span<float>)> fill);

/// The same for any element type.
Tensor make_typed_constant(const TensorType& type, std::function<void(std::span<std::byte>)> fill);

/// An f32 constant with `value` in every element.
Tensor filled_constant(const Shape& shape, float value);

/// A constant of a few elements. Equal ones have one recipe, so what is made from them is shared.
Tensor literal_constant(const TensorType& type, std::vector<std::byte> bytes);

bool is_constant(const Tensor& tensor);

/// The size of a constant's recipe, in which a constant that is used twice counts twice.
struct RecipeCost {
  /// Of its text. Deriving another constant takes time in proportion.
  int64_t length = 0;
  /// Elements written and arithmetic done to compute it.
  double operations = 0;
};

RecipeCost recipe_cost(const Tensor& constant);

}  // namespace tenscope::detail
