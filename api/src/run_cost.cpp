#include "tenscope/detail/run_cost.hpp"

#include <chrono>

#include "tenscope/detail/devices.hpp"
#include "tenscope/detail/model_access.hpp"
#include "tenscope/detail/snapshot.hpp"
#include "tenscope/profiler.hpp"

namespace tenscope {

RunCost count_cost(const std::function<void()>& run, int64_t images) {
  Profiler profiler({.track_compute = false, .max_events = 0});
  const Profiler::Binding binding(profiler);
  run();
  profiler.reset();
  run();
  RunCost cost{.images = images};
  // A result for each device, of which the last is the GPU if one was used.
  for (const Result& result : profiler.report().results) {
    cost.flops += result.flops;
    if (result.memory_bytes) cost.peak_bytes = result.memory_bytes->peak;
  }
  return cost;
}

namespace detail {

TimedRun by_the_clock(std::function<void()> run) {
  return [run = std::move(run)] {
    const auto start = std::chrono::steady_clock::now();
    run();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
}

TimedRun timed_model(const Model& model, const Tensor& input) {
  const ModelOptions& options = ModelAccess::options(model);
  const Model fresh(ModelAccess::network(model), options);
  const Tensor placed = input.contiguous().to(options.device);
  if (!ModelAccess::executor(fresh).known_output_types({type_of(placed)}))
    return by_the_clock([=] { fresh.run(placed); });
  const Tensor output = Tensor::empty(fresh.output_shape(input.shape())).to(options.device);
  if (placed.device().is_cpu()) return by_the_clock([=] { fresh.run(placed, output); });
  return [=] {
    RunTimes times;
    Tensor result = output;
    ModelAccess::executor(fresh).run({&placed, 1}, {&result, 1}, &times);
    return static_cast<double>(times.device_ns) / 1e9;
  };
}

std::vector<std::pair<std::string, std::string>> machine_context() {
  Report report = new_report();
  describe_devices(report.machine);
  std::vector<std::pair<std::string, std::string>> context = {
      {"tenscope", report.tenscope_version + ", " + report.build.type},
      {"compiler", report.machine.compiler},
      {"cpu", report.machine.cpu},
      {"usable_cores", std::to_string(report.machine.cores)},
      {"simd", report.machine.simd}};
  for (size_t i = 0; i < report.machine.gpus.size(); ++i) {
    context.emplace_back("gpu" + std::to_string(i), report.machine.gpus[i].name);
  }
  return context;
}

}  // namespace detail
}  // namespace tenscope
