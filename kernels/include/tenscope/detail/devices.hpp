// What this machine and build can run on.
#pragma once

#include <string>
#include <vector>

#include "tenscope/report.hpp"
#include "tenscope/shape.hpp"

namespace tenscope::detail {

struct DeviceStatus {
  /// As `--device` takes it.
  std::string name;
  bool available = false;
  /// What the device is, or why it cannot be used.
  std::string description;
};

std::vector<DeviceStatus> list_devices();

/// Throws `Unavailable` if there is no such GPU.
GpuInfo describe_gpu(Device device);

/// The SIMD targets that the tuned kernels can use here, best first, such as "avx2".
std::vector<std::string> simd_targets();

/// Fills in what only the back ends know. It loads no library that is not in use.
void describe_devices(Machine& machine);

}  // namespace tenscope::detail
