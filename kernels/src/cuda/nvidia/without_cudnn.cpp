// Takes the place of cudnn.cpp in a build that lacks cuDNN's headers. There are no plans to run.
#include <stdexcept>

#include "cuda/nvidia/cudnn.hpp"

namespace tenscope::detail::cuda {

size_t cudnn_version() { return 0; }

LibraryPlans CudnnPlanner::plan(const Convolution& /*convolution*/,
                                int64_t /*most_workspace_bytes*/) {
  return {};
}

std::shared_ptr<void> CudnnPlanner::lend_handle(cudaStream_t /*stream*/) { return nullptr; }

void run_convolution(const LibraryPlan& /*plan*/, const ConvolutionArguments& /*arguments*/,
                     void* /*handle*/) {
  throw std::logic_error("tenscope was built without cuDNN");
}

}  // namespace tenscope::detail::cuda
