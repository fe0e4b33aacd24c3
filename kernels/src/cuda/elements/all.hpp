// All of our own kernels. Each is a value that holds its arguments.
#pragma once

#include <variant>

#include "cuda/elements/indexing.hpp"
#include "cuda/elements/pointwise.hpp"
#include "cuda/elements/rows.hpp"
#include "cuda/elements/windows.hpp"

namespace tenscope::detail::cuda {

template <class... A, class... B, class... C, class... D>
std::variant<A..., B..., C..., D...> variant_of(KernelList<A...>, KernelList<B...>,
                                                KernelList<C...>, KernelList<D...>);

/// One with `teams` is called as `kernel(row, team)` for each row, and any other as `kernel(item)`
/// for each of its `items()`, in any order.
using ElementKernel =
    decltype(variant_of(PointwiseKernels(), WindowKernels(), RowKernels(), IndexingKernels()));

template <class Kernel>
concept RunsInTeams = requires(const Kernel& kernel) { kernel.teams; };

}  // namespace tenscope::detail::cuda
