// The one file that nvcc compiles: the entry point that all of our kernels run under.
#include "cuda/elements/access.cuh"
#include "cuda/elements/tensor_cores.cuh"
// The kernels' own code is built from those two.
#include "cuda/elements/launch.hpp"
#include "cuda/nvidia/kernels.hpp"

namespace tenscope::detail::cuda {
namespace {

// Calls `work` for each of the `count` tasks that falls to `place` in a block of `per_block`.
template <class Form, class Work>
TENSCOPE_DEVICE void for_own(int64_t count, int per_block, int place, Work work) {
  using Index = typename Form::Index;
  const Index first = static_cast<Index>(blockIdx.x) * per_block + place;
  if constexpr (std::is_same_v<Form, General>) {
#pragma unroll 1
    for (Index task = first; task < count; task += Index{gridDim.x} * per_block) work(task);
  } else if (first < static_cast<Index>(count)) {
    work(first);
  }
}

// __grid_constant__ lets a kernel index its arguments' arrays without a copy in local memory.
// Unless it is told that two blocks on a multiprocessor are enough, ptxas spills a few registers of
// the general forms to fit more.
template <class Kernel, class Form>
__global__ void __launch_bounds__(threads_per_block<Kernel>(),
                                  std::is_same_v<Form, General> ? 2 : 0)
    entry(const __grid_constant__ Compiled<Kernel, Form> compiled) {
  const Kernel& kernel = compiled.arguments;
  const auto thread = static_cast<int>(threadIdx.x);
  if constexpr (RunsInBlocks<Kernel>) {
    run(kernel, Form());
  } else if constexpr (RunsInTeams<Kernel>) {
    const bool is_warp = kernel.teams.size == kWarpThreads;
    const Team team{kernel.teams.size, is_warp ? thread % kWarpThreads : thread};
    for_own<Form>(kernel.teams.rows, is_warp ? kTeamBlockThreads / kWarpThreads : 1,
                  is_warp ? thread / kWarpThreads : 0,
                  [&](auto row) { run(kernel, Form(), row, team); });
  } else {
    for_own<Form>(kernel.items(), threads_per_block<Kernel>(), thread,
                  [&](auto item) { run(kernel, Form(), item); });
  }
}

template <class Kernel, class Form>
cudaError_t launch(Compiled<Kernel, Form> compiled, int64_t blocks, int threads,
                   cudaStream_t stream) {
  static_assert(std::is_trivially_copyable_v<Kernel> && sizeof(Kernel) <= 4096);
  void* arguments[] = {&compiled};
  return cudaLaunchKernel(entry<Kernel, Form>, dim3(static_cast<unsigned>(blocks)), dim3(threads),
                          arguments, 0, stream);
}

}  // namespace

cudaError_t launch_kernel(const ElementKernel& kernel, cudaStream_t stream) {
  cudaError_t status = cudaSuccess;
  launch_compiled(kernel, [&](auto compiled, int64_t blocks, int threads) {
    status = launch(compiled, blocks, threads, stream);
  });
  return status;
}

cudaError_t get_kernel_attributes(cudaFuncAttributes& attributes) {
  return cudaFuncGetAttributes(&attributes, entry<Fill, General>);
}

}  // namespace tenscope::detail::cuda
