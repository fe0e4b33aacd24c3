#include "callers.hpp"

#include <algorithm>
#include <future>
#include <optional>
#include <system_error>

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

double covered_ms(std::vector<Interval> intervals) {
  std::ranges::sort(intervals, {}, &Interval::start_ms);
  double covered = 0;
  double reached_ms = 0;
  for (const auto& [start_ms, length_ms] : intervals) {
    covered += std::clamp(length_ms - (reached_ms - start_ms), 0.0, length_ms);
    reached_ms = std::max(reached_ms, start_ms + length_ms);
  }
  return covered;
}

Samples Callers::run(const Quota& quota, const Profiler* profiler) {
  std::vector<std::future<std::vector<Interval>>> others;
  // If a thread cannot start, the broken promise ends those that wait.
  std::promise<void> start;
  const std::shared_future<void> started = start.get_future();
  try {
    for (Caller& caller : std::span(callers_).subspan(1)) {
      others.push_back(std::async(std::launch::async, [&, started] {
        started.get();
        return run_one(caller, quota, profiler);
      }));
    }
  } catch (const std::system_error& error) {
    throw Unavailable("cannot start a thread for each of " + std::to_string(callers_.size()) +
                      " callers: " + error.what());
  }
  start.set_value();
  std::vector<Interval> runs = run_one(callers_.front(), quota, profiler);
  for (auto& other : others) std::ranges::copy(other.get(), std::back_inserter(runs));
  Samples samples{.elapsed_ms = covered_ms(runs)};
  std::ranges::transform(runs, std::back_inserter(samples.run_ms), &Interval::length_ms);
  return samples;
}

std::vector<Interval> Callers::run_one(Caller& caller, const Quota& quota,
                                       const Profiler* profiler) const {
  // Whatever session the application has, it sees neither these runs nor the making of inputs.
  const RecorderBinding unrecorded(nullptr);
  std::vector<Interval> runs;
  double elapsed_ms = 0;
  for (int64_t run = 0; run < quota.most_runs; ++run) {
    if (run >= quota.least_runs && elapsed_ms >= quota.seconds * 1000) break;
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
    const double start_ms = clock_.ms();
    model_.run(caller.input, caller.output);
    const double run_ms = clock_.ms() - start_ms;
    recorded.reset();
    runs.push_back({start_ms, run_ms});
    elapsed_ms += run_ms;
  }
  return runs;
}

}  // namespace tenscope::detail
