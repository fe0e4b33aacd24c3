// Convolutions through cuDNN's graph API. The library is optional, and loaded on first use.
#pragma once

#include <cuda_runtime_api.h>

#include <map>
#include <mutex>

#include "cuda/driver.hpp"

namespace tenscope::detail::cuda {

/// 0 if this was built without cuDNN, or it cannot be loaded.
size_t cudnn_version();

/// cuDNN on one GPU, whose context must be current in every call. Thread-safe. It keeps its
/// handles and plans, since destroying one waits for the whole GPU and may come after the library
/// has gone.
class CudnnPlanner {
 public:
  /// Given the JSON of a `CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR`, it plans for a GPU that is not
  /// here.
  explicit CudnnPlanner(std::string gpu_description = {})
      : gpu_description_(std::move(gpu_description)) {}

  /// A convolution is planned once, with the limit that it is first given.
  LibraryPlans plan(const Convolution& convolution, int64_t most_workspace_bytes);
  /// A handle for one stream alone. It comes back when it is let go of.
  std::shared_ptr<void> lend_handle(cudaStream_t stream);

 private:
  std::string gpu_description_;
  std::mutex mutex_;
  std::vector<void*> idle_handles_;
  std::map<Convolution, LibraryPlans> plans_;
};

void run_convolution(const LibraryPlan& plan, const ConvolutionArguments& arguments, void* handle);

}  // namespace tenscope::detail::cuda
