// What the runtime and NVML say about a GPU, in the report's terms.
#pragma once

#include "cuda/driver.hpp"
#include "cuda/nvml.hpp"
#include "tenscope/detail/gpu_monitor.hpp"
#include "tenscope/machine.hpp"

namespace tenscope::detail::cuda {

GpuInfo describe_gpu(const DeviceFacts& facts, const Nvml& nvml);

std::shared_ptr<GpuMonitor> make_monitor(std::unique_ptr<Nvml> nvml);

}  // namespace tenscope::detail::cuda
