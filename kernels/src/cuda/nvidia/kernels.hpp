#pragma once

#include <cuda_runtime_api.h>

#include "cuda/elements/all.hpp"

namespace tenscope::detail::cuda {

/// The stream's context must be current.
cudaError_t launch_kernel(const ElementKernel& kernel, cudaStream_t stream);

/// Of any one kernel, for the current device.
cudaError_t get_kernel_attributes(cudaFuncAttributes& attributes);

}  // namespace tenscope::detail::cuda
