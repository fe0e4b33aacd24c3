// All of our own kernels, as their arguments.
#pragma once

#include <variant>

#include "cuda/elements/attention.hpp"
#include "cuda/elements/indexing.hpp"
#include "cuda/elements/pointwise.hpp"
#include "cuda/elements/rows.hpp"
#include "cuda/elements/windows.hpp"

namespace tenscope::detail::cuda {

template <class... A, class... B, class... C, class... D, class... E>
std::variant<A..., B..., C..., D..., E...> variant_of(KernelList<A...>, KernelList<B...>,
                                                      KernelList<C...>, KernelList<D...>,
                                                      KernelList<E...>);

/// One with `items()` is run for each of them, and one with `teams` for each row, in any order. One
/// with `blocks()` deals out its work by itself.
using ElementKernel = decltype(variant_of(PointwiseKernels(), WindowKernels(), RowKernels(),
                                          IndexingKernels(), AttentionKernels()));

}  // namespace tenscope::detail::cuda
