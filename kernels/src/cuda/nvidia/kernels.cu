// The one file that nvcc compiles: the two launchers that all element kernels run under.
#include <cub/block/block_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "cuda/elements/grid.hpp"
#include "cuda/nvidia/kernels.hpp"

namespace tenscope::detail::cuda {
namespace {

// A warp, or the whole block. CUB leaves the total with the first member, who passes it on.
class Team {
 public:
  __device__ explicit Team(int size) : is_warp_(size == kWarpThreads) {}

  __device__ int size() const { return is_warp_ ? kWarpThreads : kTeamBlockThreads; }

  template <class Work>
  __device__ void each(Work work) const {
    work(member());
  }

  template <class Op, class Work>
  __device__ float combine(Op op, Work work) const {
    using WarpReduce = cub::WarpReduce<float>;
    using BlockReduce = cub::BlockReduce<float, kTeamBlockThreads>;
    __shared__ typename WarpReduce::TempStorage warp_storage[kTeamBlockThreads / kWarpThreads];
    __shared__ typename BlockReduce::TempStorage block_storage;
    __shared__ float block_total;

    const float own = work(member());
    if (is_warp_) {
      const float total = WarpReduce(warp_storage[threadIdx.x / kWarpThreads]).Reduce(own, op);
      __syncwarp();
      return __shfl_sync(0xffffffff, total, 0);
    }
    const float total = BlockReduce(block_storage).Reduce(own, op);
    if (threadIdx.x == 0) block_total = total;
    __syncthreads();
    const float shared = block_total;
    __syncthreads();  // before the next call writes any of this again
    return shared;
  }

 private:
  __device__ int member() const { return static_cast<int>(threadIdx.x) & (size() - 1); }

  bool is_warp_;
};

// __grid_constant__ lets a kernel index its argument's arrays without a copy in local memory.
template <class Kernel>
__global__ void __launch_bounds__(kItemBlockThreads) items(const __grid_constant__ Kernel kernel) {
  run_thread(kernel, gridDim.x, blockIdx.x, static_cast<int>(threadIdx.x));
}

template <class Kernel>
__global__ void __launch_bounds__(kTeamBlockThreads) rows(const __grid_constant__ Kernel kernel) {
  run_team(kernel, Team(kernel.teams.size), gridDim.x, blockIdx.x, static_cast<int>(threadIdx.x));
}

template <class Kernel>
cudaError_t launch(Kernel kernel, cudaStream_t stream) {
  static_assert(std::is_trivially_copyable_v<Kernel> && sizeof(Kernel) <= 4096);
  void (*entry)(Kernel) = nullptr;
  if constexpr (RunsInTeams<Kernel>) {
    entry = rows<Kernel>;
  } else {
    entry = items<Kernel>;
  }
  const Grid grid = grid_for(kernel);
  void* arguments[] = {&kernel};
  return cudaLaunchKernel(entry, dim3(static_cast<unsigned>(grid.blocks)),
                          dim3(grid.threads_per_block), arguments, 0, stream);
}

}  // namespace

cudaError_t launch_kernel(const ElementKernel& kernel, cudaStream_t stream) {
  return std::visit([stream](const auto& chosen) { return launch(chosen, stream); }, kernel);
}

}  // namespace tenscope::detail::cuda
