#include "callers.hpp"

#include <algorithm>
#include <future>
#include <optional>

#include "tenscope/detail/model_access.hpp"

namespace tenscope::detail {
namespace {

Tensor make_input(const Configuration& configuration, const SweepOptions& options) {
  Tensor input = Tensor::random(configuration.input, configuration.options.seed);
  if (configuration.images.defined()) fill_with_images(input, configuration.images, 0);
  if (options.input.defined()) {
    fill_with_images(input, options.input.to(Device{}).to(DType::f32).contiguous(), 0);
  }
  return input;
}

}  // namespace

void fill_with_images(const Tensor& batch, const Tensor& images, int64_t first) {
  for (int64_t i = 0; i < batch.size(0); ++i) {
    std::ranges::copy(images.select(0, (first + i) % images.size(0)).data(),
                      batch.select(0, i).data().begin());
  }
}

Callers::Callers(const Model& model, const Configuration& configuration,
                 const SweepOptions& options)
    : model_(model), options_(options), runtime_(ModelAccess::executor(model).backend()) {
  const Runtime::Binding binding(runtime_);
  const TensorType output =
      ModelAccess::executor(model).output_type({DType::f32, configuration.input});
  for (int i = 0; i < configuration.concurrency; ++i) {
    const Tensor input = make_input(configuration, options);
    callers_.push_back({input.to(runtime_.backend().device()),
                        runtime_.allocate(output, row_major(output.shape.rank())), input});
  }
}

Samples Callers::run(const Quota& quota, const Profiler* profiler) {
  std::vector<std::future<Samples>> others;
  for (Caller& caller : std::span(callers_).subspan(1)) {
    others.push_back(
        std::async(std::launch::async, [&] { return run_one(caller, quota, profiler); }));
  }
  Samples all = run_one(callers_.front(), quota, profiler);
  for (std::future<Samples>& other : others) {
    const Samples samples = other.get();
    all.run_ms.insert(all.run_ms.end(), samples.run_ms.begin(), samples.run_ms.end());
    all.elapsed_ms = std::max(all.elapsed_ms, samples.elapsed_ms);
  }
  return all;
}

Samples Callers::run_one(Caller& caller, const Quota& quota, const Profiler* profiler) const {
  // Whatever session the application has, it sees neither these runs nor the making of inputs.
  const RecorderBinding unrecorded(nullptr);
  Samples samples;
  for (int64_t run = 0; run < quota.most_runs; ++run) {
    if (run >= quota.least_runs && samples.elapsed_ms >= quota.seconds * 1000) break;
    if (options_.stop != nullptr && *options_.stop) throw Stopped{};
    if (options_.fill_input) {
      options_.fill_input(caller.runs++, caller.host_input);
      caller.input = caller.host_input.to(caller.input.device());
    }
    std::optional<Profiler::Binding> binding;
    std::optional<Profiler::Run> recorded;
    if (profiler != nullptr) {
      binding.emplace(*profiler);
      recorded.emplace(*profiler);
    }
    const Stopwatch stopwatch;
    model_.run(caller.input, caller.output);
    const double run_ms = stopwatch.ms();
    recorded.reset();
    samples.run_ms.push_back(run_ms);
    samples.elapsed_ms += run_ms;
  }
  return samples;
}

}  // namespace tenscope::detail
