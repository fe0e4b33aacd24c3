// How a back end lets a session's sampler see its GPU.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

namespace tenscope {
class Profiler;
}

namespace tenscope::detail {

struct GpuReading {
  std::optional<double> utilization_percent;
  std::optional<int64_t> used_bytes;
};

class GpuSampler {
 public:
  virtual ~GpuSampler() = default;

  /// Called by one thread at a time. An exception becomes a warning, and ends the calls.
  virtual GpuReading read() = 0;
};

void set_gpu_sampler(const Profiler& profiler, std::shared_ptr<GpuSampler> sampler);

}  // namespace tenscope::detail
