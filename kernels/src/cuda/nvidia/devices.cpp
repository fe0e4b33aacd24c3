// Finding the GPUs. Nothing here creates a context.
#include <fmt/format.h>

#include <cstdlib>

#include "cuda/availability.hpp"
#include "cuda/driver.hpp"
#include "cuda/nvidia/check.hpp"

namespace tenscope::detail::cuda {
namespace {

std::string uuid_text(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return text;
}

int megahertz(cudaDeviceAttr attribute, int index) {
  int kilohertz = 0;
  check(cudaDeviceGetAttribute(&kilohertz, attribute, index), "cudaDeviceGetAttribute");
  return kilohertz / 1000;
}

}  // namespace

int count_devices() {
  Probe probe{.has_driver_library = driver_library().loaded(),
              .runtime_version = CUDART_VERSION,
              .visible_devices = std::getenv("CUDA_VISIBLE_DEVICES")};
  if (probe.has_driver_library) {
    ignore(cudaDriverGetVersion(&probe.driver_version));
    const cudaError_t status = cudaGetDeviceCount(&probe.devices);
    ignore(status);
    if (status != cudaSuccess) probe.devices = 0;
    if (status != cudaSuccess && status != cudaErrorNoDevice) {
      probe.error = fmt::format("{} ({})", cudaGetErrorString(status), cudaGetErrorName(status));
    }
  }
  if (const std::string reason = why_unusable(probe); !reason.empty()) throw Unavailable(reason);
  return probe.devices;
}

DeviceFacts describe_device(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "cudaGetDeviceProperties");
  DeviceFacts facts{.name = properties.name,
                    .uuid = uuid_text(properties.uuid),
                    .memory_bytes = static_cast<int64_t>(properties.totalGlobalMem),
                    .major = properties.major,
                    .minor = properties.minor,
                    .clock_mhz = megahertz(cudaDevAttrClockRate, index),
                    .memory_clock_mhz = megahertz(cudaDevAttrMemoryClockRate, index),
                    .l2_bytes = properties.l2CacheSize};
  check(cudaDriverGetVersion(&facts.driver_cuda_version), "cudaDriverGetVersion");
  return facts;
}

}  // namespace tenscope::detail::cuda
