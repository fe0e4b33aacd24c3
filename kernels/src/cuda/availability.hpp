// Why CUDA cannot be used, in words that say what to do about it.
#pragma once

#include <string>

namespace tenscope::detail::cuda {

/// What asking for the GPUs found. Versions are 1000 major + 10 minor.
struct Probe {
  bool has_driver_library = false;
  /// The newest CUDA that the driver runs; 0 if it would not say.
  int driver_version = 0;
  int runtime_version = 0;
  int devices = 0;
  /// CUDA's words for a failure that is neither too old a driver nor the lack of a device.
  std::string error;
  /// CUDA_VISIBLE_DEVICES, or null.
  const char* visible_devices = nullptr;
};

/// Empty if there is a GPU to use.
std::string why_unusable(const Probe& probe);

/// "13.0"
std::string version_text(int version);

}  // namespace tenscope::detail::cuda
