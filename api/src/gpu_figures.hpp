// The figures that only a GPU's results have.
#pragma once

#include "configurations.hpp"
#include "tenscope/detail/gpu_monitor.hpp"
#include "tenscope/profiler.hpp"

namespace tenscope::detail {

/// Reads a GPU's utilisation and throttling, seldom enough not to disturb runs that are being
/// timed.
class GpuWatch {
 public:
  explicit GpuWatch(std::shared_ptr<GpuSampler> monitor);

  /// Ends the readings, and gives their mean utilisation, or adds a warning that they were too
  /// early.
  std::optional<double> finish(std::vector<std::string>& warnings);

 private:
  class Settled;
  std::shared_ptr<Settled> sampler_;
  Profiler profiler_;
};

/// Runs the configuration's model in fp32 on `inputs`, and sets the result's `relative_error` to
/// how far `outputs` are from that. If fp32 does not fit, a warning says so.
void compare_with_fp32(const Configuration& configuration, std::span<const Tensor> inputs,
                       std::span<const Tensor> outputs, Result& result);

}  // namespace tenscope::detail
