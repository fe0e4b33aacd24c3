#include "cuda/monitor.hpp"

#include <fmt/format.h>

#include <map>

#include "cuda/availability.hpp"

namespace tenscope::detail::cuda {
namespace {

class Monitor final : public GpuMonitor {
 public:
  explicit Monitor(std::unique_ptr<Nvml> nvml) : nvml_(std::move(nvml)) {}

  GpuReading read() override {
    ++readings_;
    if (const auto cause = nvml_->throttled_by()) {
      Throttling& throttling = by_cause_[*cause];
      ++throttling.readings;
      if (const auto mhz = nvml_->clock_mhz()) {
        throttling.least_mhz = std::min(*mhz, throttling.least_mhz.value_or(*mhz));
      }
    }
    return nvml_->read();
  }

  std::vector<std::string> warnings() const override {
    if (!nvml_->problem().empty()) {
      return {fmt::format("GPU utilisation and throttling are unknown: {}.", nvml_->problem())};
    }
    std::vector<std::string> warnings;
    warnings.reserve(by_cause_.size());
    for (const auto& [cause, throttling] : by_cause_) {
      warnings.push_back(fmt::format(
          "The GPU was throttled by {} in {} of {} readings{}.", cause, throttling.readings,
          readings_,
          throttling.least_mhz ? fmt::format(", to {} MHz", *throttling.least_mhz) : ""));
    }
    return warnings;
  }

 private:
  struct Throttling {
    int64_t readings = 0;
    std::optional<int> least_mhz;
  };

  std::unique_ptr<Nvml> nvml_;
  int64_t readings_ = 0;
  std::map<std::string, Throttling> by_cause_;
};

std::optional<int> if_known(int mhz) { return mhz > 0 ? std::optional(mhz) : std::nullopt; }

}  // namespace

GpuInfo describe_gpu(const DeviceFacts& facts, const Nvml& nvml) {
  const std::string cuda = "CUDA " + version_text(facts.driver_cuda_version);
  const std::optional<std::string> driver = nvml.driver_version();
  return {.name = facts.name,
          .memory_bytes = facts.memory_bytes,
          .compute_capability = fmt::format("{}.{}", facts.major, facts.minor),
          .driver = driver ? fmt::format("{} ({})", *driver, cuda) : cuda,
          .clock_mhz = if_known(facts.clock_mhz),
          .memory_clock_mhz = if_known(facts.memory_clock_mhz)};
}

std::shared_ptr<GpuMonitor> make_monitor(std::unique_ptr<Nvml> nvml) {
  return std::make_shared<Monitor>(std::move(nvml));
}

}  // namespace tenscope::detail::cuda
