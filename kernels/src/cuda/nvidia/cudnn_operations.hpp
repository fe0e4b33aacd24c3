// A `Convolution` as cuDNN's operations and variant packs.
#pragma once

#include "cuda/convolution.hpp"
#include "cuda/nvidia/cudnn_backend.hpp"

namespace tenscope::detail::cuda {

std::vector<CudnnDescriptor> operations_of(const Convolution& convolution);
CudnnDescriptor variant_pack_of(const ConvolutionArguments& arguments);

}  // namespace tenscope::detail::cuda
