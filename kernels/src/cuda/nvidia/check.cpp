#include "cuda/nvidia/check.hpp"

#include <fmt/format.h>

#include "tenscope/detail/stream.hpp"

namespace tenscope::detail::cuda {
namespace {

// The errors after which driver_types.h says that the process must be restarted.
bool poisons_the_context(cudaError_t status) {
  switch (status) {
    case cudaErrorIllegalAddress:
    case cudaErrorLaunchTimeout:
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorExternalDevice:
    case cudaErrorMpsClientTerminated:
#if CUDART_VERSION >= 12080
    case cudaErrorContained:
    case cudaErrorTensorMemoryLeak:
#endif
    // These leave nothing to go on with either.
    case cudaErrorECCUncorrectable:
    case cudaErrorNvlinkUncorrectable:
    case cudaErrorContextIsDestroyed:
    case cudaErrorUnknown:
      return true;
    default:
      return false;
  }
}

}  // namespace

// The driver and the runtime give an error the same number.
void check_driver(CUresult status, const char* call) {
  check(static_cast<cudaError_t>(status), call);
}

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  ignore(status);
  const std::string message =
      fmt::format("{} failed: {} ({})", call, cudaGetErrorString(status), cudaGetErrorName(status));
  if (poisons_the_context(status)) {
    throw DeviceLost(message + "; this process cannot use the GPU again");
  }
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(message);
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion) {
    throw Unavailable(message + "; add this GPU to TENSCOPE_CUDA_ARCHITECTURES and build again");
  }
  throw Unavailable(message);
}

const Library& driver_library() {
  static const auto* const library = new Library("libcuda.so.1");
  return *library;
}

DeviceContext::DeviceContext(int index)
    : get_current_(driver_library().require<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent")),
      set_current_(driver_library().require<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent")) {
  CUcontext previous = nullptr;
  check_driver(get_current_(&previous), "cuCtxGetCurrent");
  // Since CUDA 12 this creates the primary context and makes it current.
  check(cudaSetDevice(index), "cudaSetDevice");
  check_driver(get_current_(&context_), "cuCtxGetCurrent");
  check_driver(set_current_(previous), "cuCtxSetCurrent");
  if (context_ == nullptr) throw Unavailable("cudaSetDevice made no context current");
}

DeviceContext::Use::Use(const DeviceContext& context) : Use(context, std::nothrow) {
  check_driver(status_, "cuCtxSetCurrent");
}

DeviceContext::Use::Use(const DeviceContext& context, std::nothrow_t) noexcept : context_(context) {
  status_ = context_.get_current_(&previous_);
  if (status_ == CUDA_SUCCESS && previous_ != context_.context_) {
    status_ = context_.set_current_(context_.context_);
  }
}

DeviceContext::Use::~Use() {
  if (status_ == CUDA_SUCCESS && previous_ != context_.context_) context_.set_current_(previous_);
}

}  // namespace tenscope::detail::cuda
