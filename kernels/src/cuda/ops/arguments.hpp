// From tensors to the arguments of element kernels.
//
// Kernels are made before addresses are known. Every storage starts at a multiple of 256 bytes, so
// a view's offset tells its alignment.
#pragma once

#include <initializer_list>

#include "cuda/elements/all.hpp"
#include "tenscope/detail/backend.hpp"
#include "tenscope/ops.hpp"

namespace tenscope::detail::cuda {

/// Tensor cores want sizes and leading dimensions that are multiples of this.
inline constexpr int64_t kTensorCoreStep = 8;

/// Where a tensor's elements lie in its storage, counted in elements.
struct Placement {
  Shape strides;
  int64_t offset = 0;
};

int64_t offset_of(const Tensor& tensor);
/// The tensor's placement when it is broadcast to `shape`.
Placement placement_of(const Tensor& tensor, const Shape& shape);

/// The lanes of the packed form for this result, if the operands' types and sizes allow it, or 1.
int widest_lanes(const TensorType& result, Inputs operands = {});

/// `lanes` if all of these sizes, strides and offsets are multiples of it, or else 1.
int lanes_dividing(int lanes, std::initializer_list<int64_t> counts);

/// Visits the axes in `order`, merging neighbours that every tensor lays out as one. Items have
/// `lanes` elements where all tensors allow it.
Walk make_walk(const Shape& shape, const Order& order, std::initializer_list<Placement> tensors,
               int lanes = 1);

/// Teams for rows of `items` loads each.
Teams make_teams(int64_t rows, int64_t items);

Window make_window(const Shape& images, const Shape& output, Size2d window,
                   const Conv2dOptions& options);

/// Makes an operand dense in `order`, keeping its type.
void require_dense(Operands& operands, size_t index, const Order& order);

/// The operand as rows of its last axis, each contiguous, copied only if it must be. Gives the
/// distance between rows.
int64_t require_rows(Operands& operands, size_t index, DType dtype);

/// The largest power of two, up to 256, that all of these byte counts are multiples of.
int64_t alignment_of(std::initializer_list<int64_t> bytes);

inline void* advanced(void* address, int64_t bytes) {
  return static_cast<std::byte*>(address) + bytes;
}
/// Null stays null.
inline const void* advanced(const void* address, int64_t bytes) {
  return address == nullptr ? nullptr : static_cast<const std::byte*>(address) + bytes;
}

/// Divides a kernel's scratch into aligned parts.
struct Scratch {
  int64_t bytes = 0;
  /// The offset of a new part.
  int64_t add(int64_t part_bytes) {
    const int64_t offset = round_up(bytes, kAlignmentBytes);
    bytes = offset + part_bytes;
    return offset;
  }
};

}  // namespace tenscope::detail::cuda
