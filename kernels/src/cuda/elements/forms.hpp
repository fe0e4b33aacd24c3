// What the kernels of this folder have in common.
//
// A kernel is a struct of arguments, which the host fills in, and a function `run`, which each GPU
// thread calls and only nvcc sees. `run` is compiled once for each form that the kernel has.
#pragma once

#include <cstdint>
#include <optional>

#include "tenscope/detail/dtype.hpp"

namespace tenscope::detail::cuda {

inline constexpr int kWarpThreads = 32;
/// The most that one instruction moves.
inline constexpr int kPackBytes = 16;
/// It leaves room for a 32-bit index to step past the end.
inline constexpr int64_t kMostPackedElements = int64_t{1} << 30;

/// The kernels of a file. all.hpp joins the lists.
template <class... Kernels>
struct KernelList {};

struct Source {
  const void* data = nullptr;
  DType dtype = DType::f32;
};

struct Destination {
  void* data = nullptr;
  DType dtype = DType::f32;
};

/// The form for any types, strides and sizes. A thread takes one element at a time.
struct General {
  using Index = int64_t;
  static constexpr int kLanes = 1;
};

/// The form for results of type `T` and operands of `T` or f32. A thread takes 16 bytes of results
/// at a time, which must be aligned.
template <class T>
struct Packed {
  using Index = int32_t;
  static constexpr int kLanes = kPackBytes / sizeof(T);
};

/// What `packed_as()` gives in a kernel that has packed forms: `T`, or nothing for the general one.
constexpr std::optional<DType> packed_type(int lanes, Destination out) {
  return lanes > 1 ? std::optional(out.dtype) : std::nullopt;
}

}  // namespace tenscope::detail::cuda
