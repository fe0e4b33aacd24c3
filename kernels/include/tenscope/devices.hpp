// What this machine and build can run on.
#pragma once

#include <string>
#include <vector>

namespace tenscope {

struct DeviceStatus {
  /// As `ModelOptions::device` takes it.
  std::string name;
  bool available = false;
  /// What the device is, or why it cannot be used.
  std::string description;
};

/// The CPU, then each GPU. If no GPU can be used, one entry says why.
std::vector<DeviceStatus> list_devices();

}  // namespace tenscope
