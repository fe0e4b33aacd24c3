// How constants are derived and turned into memory.
#pragma once

#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/runtime.hpp"

namespace tenscope::detail {

/// The constants that a node with constant inputs gives. Nothing is computed yet.
std::vector<Tensor> derive_constants(const GraphNode& node);
/// `view`, which is what `op` gives for the constant `source`, with that remembered.
Tensor derive_view(const Tensor& source, Tensor view, const ViewOp& op);

/// A tensor that holds memory as a constant over that memory; any other tensor as it is.
Tensor frozen(const Tensor& tensor);

/// Who keeps a constant's memory once it has been computed.
enum class Keeper : uint8_t {
  /// The caller, and whoever else asks while the caller holds it.
  caller,
  /// The weight it came from, so that an eager model neither reads nor packs a weight twice.
  weight,
};

/// A constant as the same view of memory on the runtime's device; any other tensor as it is.
/// Constants are computed on the CPU, in the types that their ops name.
Tensor materialize(const Tensor& tensor, Runtime& runtime, Keeper keeper);

/// What a plan needs to know about a constant before it is computed.
struct ConstantFacts {
  /// Equal for constants that are computed alike, for as long as one of them lives.
  const void* id;
  /// Of the whole storage, whatever part the tensor shows.
  int64_t bytes;
};

ConstantFacts describe_constant(const Tensor& constant);

/// Whether `materialize` would have nothing to compute.
bool is_in_memory(const Tensor& tensor, const Runtime& runtime);

}  // namespace tenscope::detail
