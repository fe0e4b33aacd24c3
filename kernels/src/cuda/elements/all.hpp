// All of our own kernels, as their arguments.
#pragma once

#include <variant>

#include "cuda/elements/attention.hpp"
#include "cuda/elements/indexing.hpp"
#include "cuda/elements/pointwise.hpp"
#include "cuda/elements/recurrent.hpp"
#include "cuda/elements/rows.hpp"
#include "cuda/elements/sampling.hpp"
#include "cuda/elements/scalar.hpp"
#include "cuda/elements/windows.hpp"

namespace tenscope::detail::cuda {

template <class... A, class... B>
KernelList<A..., B...> operator+(KernelList<A...>, KernelList<B...>);
template <class... Kernels>
std::variant<Kernels...> variant_of(KernelList<Kernels...>);

/// One with `items()` is run for each of them, and one with `teams` for each row, in any order. One
/// with `blocks()` deals out its work by itself.
using ElementKernel = decltype(variant_of(PointwiseKernels() + WindowKernels() + RowKernels() +
                                          IndexingKernels() + AttentionKernels() + ScalarKernels() +
                                          SamplingKernels() + RecurrentKernels()));

}  // namespace tenscope::detail::cuda
