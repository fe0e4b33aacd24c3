// What every call of the CUDA runtime goes through.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "cuda/library.hpp"

namespace tenscope::detail::cuda {

/// Throws unless `status` is success: `DeviceLost` for an error that outlasts the call,
/// `OutOfMemory`, or `Unavailable`.
void check(cudaError_t status, const char* call);
/// The same for a call of the driver, which may report an earlier kernel's fault too.
void check_driver(CUresult status, const char* call);

/// For destructors, which may run after a fault or after the driver has gone. It keeps the error
/// from turning up in the application's next `cudaGetLastError`.
inline void ignore(cudaError_t status) noexcept {
  if (status != cudaSuccess) static_cast<void>(cudaGetLastError());
}

/// libcuda.so.1, which may not be loaded.
const Library& driver_library();

/// A GPU's primary context: the one that the CUDA runtime and the application use too.
class DeviceContext {
 public:
  explicit DeviceContext(int index);

  /// Makes the context current on this thread, and then puts back what was. Going back with
  /// `cudaSetDevice` would create a context on GPU 0 for a thread that had none.
  class Use {
   public:
    explicit Use(const DeviceContext& context);
    Use(const DeviceContext& context, std::nothrow_t) noexcept;
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    const DeviceContext& context_;
    CUcontext previous_ = nullptr;
    CUresult status_ = CUDA_SUCCESS;
  };

 private:
  decltype(cuCtxGetCurrent)* get_current_;
  decltype(cuCtxSetCurrent)* set_current_;
  CUcontext context_ = nullptr;
};

}  // namespace tenscope::detail::cuda
