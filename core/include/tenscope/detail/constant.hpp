// Constants: tensors that are evaluated lazily.
//
// A model's weights are constants. An op whose inputs are all constants gives another, which
// remembers that op. So passes can see how a weight was made, folding and packing are ordinary ops,
// and only the end of each chain is ever kept in memory.
#pragma once

#include <functional>
#include <span>

#include "tenscope/detail/graph.hpp"

namespace tenscope::detail {

/// An f32 constant whose row-major values `fill` writes on demand. It may be called many times,
/// from any thread, and must give the same values each time.
Tensor make_constant(const Shape& shape, std::function<void(std::span<float>)> fill);

/// The same for any element type.
Tensor make_typed_constant(const TensorType& type, std::function<void(std::span<std::byte>)> fill);

/// An f32 constant with `value` in every element.
Tensor filled_constant(const Shape& shape, float value);

/// A constant of a few elements. Equal ones count as one, so what is made from them is shared.
Tensor literal_constant(const TensorType& type, std::vector<std::byte> bytes);

bool is_constant(const Tensor& tensor);

/// The op or view that gives a constant; null for one that is stored, such as a weight in a file.
const GraphNode* constant_node(const Tensor& constant);

/// Whether it is a constant whose values cannot change. One that is made from a caller's tensor, or
/// by a user's op, is not: a plan reads the first in place, and runs the second once, when it
/// loads.
bool is_immutable(const Tensor& tensor);
/// Whether it is immutable and takes little time to compute, so that planning may look at it.
bool is_known(const Tensor& tensor);
/// The value of a known f32 constant that has one element.
std::optional<float> scalar_of(const Tensor& tensor);

/// The nodes of a constant's expression, in which one that is used twice counts twice.
double expression_size(const Tensor& constant);

}  // namespace tenscope::detail
