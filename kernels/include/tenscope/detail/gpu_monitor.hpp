// Watching a GPU while it is measured.
#pragma once

#include <string>
#include <vector>

#include "tenscope/detail/gpu_sampler.hpp"
#include "tenscope/shape.hpp"

namespace tenscope::detail {

/// Each `read` also notes whether the GPU is throttled.
class GpuMonitor : public GpuSampler {
 public:
  /// What held the GPU back in the readings so far, or why it cannot be read. Not to be called
  /// while a sampler runs.
  virtual std::vector<std::string> warnings() const = 0;
};

/// Throws `Unavailable` if there is no such GPU.
std::shared_ptr<GpuMonitor> make_gpu_monitor(Device device);

}  // namespace tenscope::detail
