// NVML, the driver's monitoring library. It is optional: what it cannot say is left empty.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cuda/library.hpp"
#include "tenscope/detail/gpu_sampler.hpp"

namespace tenscope::detail::cuda {

/// One GPU as NVML sees it. NVML and CUDA number GPUs differently, so it is found by its UUID.
class Nvml {
 public:
  explicit Nvml(const std::string& uuid, std::string library = "libnvidia-ml.so.1");
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  /// Why the GPU cannot be read, or nothing if it can.
  const std::string& problem() const { return problem_; }

  /// "580.65.06"
  std::optional<std::string> driver_version() const;
  /// Of the whole GPU, other processes included.
  GpuReading read() const;
  std::optional<int> clock_mhz() const;
  /// What holds the clock down now, such as "its power limit". Being idle does not count.
  std::optional<std::string> throttled_by() const;

 private:
  /// Whether the function exists and succeeds.
  template <class... Arguments>
  bool call(const char* function, Arguments... arguments) const;

  Library library_;
  bool started_ = false;
  void* device_ = nullptr;
  std::string problem_;
};

}  // namespace tenscope::detail::cuda
