#include "gpu_figures.hpp"

#include <fmt/format.h>

#include <cmath>

#include "callers.hpp"
#include "tenscope/detail/model_access.hpp"

namespace tenscope::detail {
namespace {

std::vector<float> floats_of(Inputs tensors) {
  std::vector<float> values;
  for (const Tensor& tensor : tensors) {
    if (is_floating(tensor.dtype()))
      std::ranges::copy(tensor.to_vector(), std::back_inserter(values));
  }
  return values;
}

}  // namespace

// NVML averages over as much as the last second, so until then it tells of what came before.
class GpuWatch::Settled final : public GpuSampler {
 public:
  explicit Settled(std::shared_ptr<GpuSampler> monitor) : monitor_(std::move(monitor)) {}

  GpuReading read() override {
    constexpr double kWindowMs = 1000;
    GpuReading reading = monitor_->read();
    if (reading.utilization_percent && stopwatch_.ms() < kWindowMs) {
      reading.utilization_percent.reset();
      dropped_any = true;
    }
    return reading;
  }

  bool dropped_any = false;

 private:
  std::shared_ptr<GpuSampler> monitor_;
  Stopwatch stopwatch_;
};

GpuWatch::GpuWatch(std::shared_ptr<GpuSampler> monitor)
    : sampler_(std::make_shared<Settled>(std::move(monitor))),
      profiler_({.track_memory = false, .sampling_interval = std::chrono::milliseconds(100)}) {
  set_gpu_sampler(profiler_, sampler_);
  profiler_.start_sampler();
}

std::optional<double> GpuWatch::finish(std::vector<std::string>& warnings) {
  profiler_.stop_sampler();
  const auto percent = profiler_.report().results.front().utilization.gpu_percent;
  if (!percent && sampler_->dropped_any) {
    warnings.emplace_back(
        "GPU utilisation is unknown: NVML averages over a second, and the runs took less.");
  }
  return percent;
}

void compare_with_fp32(const Configuration& configuration, std::span<const Tensor> inputs,
                       std::span<const Tensor> outputs, Result& result) {
  const RecorderBinding unrecorded(nullptr);
  ModelOptions options = configuration.options;
  options.precision = "fp32";
  std::vector<float> exact;
  try {
    const Model model(ModelAccess::network(*configuration.model), untuned(options));
    std::vector<Tensor> results(outputs.size());
    ModelAccess::executor(model).run(inputs, results);
    if (!std::ranges::equal(results, outputs, {}, &Tensor::shape, &Tensor::shape)) {
      result.warnings.emplace_back(
          "The error against fp32 is unknown: the outputs differ in size.");
      return;
    }
    exact = floats_of(results);
  } catch (const OutOfMemory& error) {
    result.warnings.push_back(fmt::format("The error against fp32 is unknown: {}.", error.what()));
    return;
  }
  const std::vector<float> reduced = floats_of(outputs);
  double error_squares = 0;
  double squares = 0;
  for (size_t i = 0; i < exact.size(); ++i) {
    const double value = exact[i];
    error_squares += (reduced[i] - value) * (reduced[i] - value);
    squares += value * value;
  }
  const double error = error_squares == 0 ? 0 : std::sqrt(error_squares / squares);
  if (std::isfinite(error)) {
    result.relative_error = error;
  } else {
    result.warnings.emplace_back("The error against fp32 is not finite.");
  }
}

}  // namespace tenscope::detail
