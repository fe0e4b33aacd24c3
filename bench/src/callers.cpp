#include "callers.hpp"

#include <algorithm>
#include <future>
#include <numeric>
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

void Samples::append(const Samples& more) {
  run_ms.insert(run_ms.end(), more.run_ms.begin(), more.run_ms.end());
  enqueue_ms.insert(enqueue_ms.end(), more.enqueue_ms.begin(), more.enqueue_ms.end());
}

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
  std::vector<std::future<std::vector<Run>>> others;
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
  std::vector<Run> runs = run_one(callers_.front(), quota, profiler);
  for (auto& other : others) std::ranges::copy(other.get(), std::back_inserter(runs));
  return samples_of(runs);
}

Samples Callers::samples_of(const std::vector<Run>& runs) const {
  Samples samples;
  std::vector<Interval> intervals;
  for (const auto& [on_host, on_gpu] : runs) {
    intervals.push_back(on_host);
    samples.run_ms.push_back(uses_gpu() ? static_cast<double>(on_gpu.device_ns) / 1e6
                                        : on_host.length_ms);
    if (uses_gpu()) samples.enqueue_ms.push_back(static_cast<double>(on_gpu.enqueue_ns) / 1e6);
  }
  // Only the host's clock shows how the runs of several callers overlap.
  samples.elapsed_ms = callers_.size() == 1
                           ? std::accumulate(samples.run_ms.begin(), samples.run_ms.end(), 0.0)
                           : covered_ms(std::move(intervals));
  return samples;
}

std::vector<Callers::Run> Callers::run_one(Caller& caller, const Quota& quota,
                                           const Profiler* profiler) const {
  // Whatever session the application has, it sees neither these runs nor the making of inputs.
  const RecorderBinding unrecorded(nullptr);
  std::vector<Run> runs;
  double elapsed_ms = 0;
  for (int64_t run = 0; run < quota.most_runs; ++run) {
    if (run >= quota.least_runs && elapsed_ms >= quota.seconds * 1000) break;
    if (options_.stop != nullptr && *options_.stop) throw Stopped{};
    if (options_.fill_input) {
      options_.fill_input(caller.runs++, caller.host_input);
      if (uses_gpu()) upload_input(caller);
    }
    std::optional<Profiler::Binding> binding;
    std::optional<Profiler::Run> recorded;
    if (profiler != nullptr) {
      binding.emplace(*profiler);
      recorded.emplace(*profiler);
    }
    RunTimes times;
    const double start_ms = clock_.ms();
    ModelAccess::executor(model_).run(caller.input, caller.output, &times);
    const double run_ms = clock_.ms() - start_ms;
    recorded.reset();
    runs.push_back({{start_ms, run_ms}, times});
    elapsed_ms += run_ms;
  }
  return runs;
}

double Callers::rehearse() {
  const Stopwatch stopwatch;
  model_.run(callers_.front().input, callers_.front().output);
  const double first_ms = stopwatch.ms();
  for (const Caller& caller : std::span(callers_).subspan(1))
    model_.run(caller.input, caller.output);
  return first_ms;
}

std::vector<double> Callers::time_copies() {
  constexpr int kCopies = 7;
  const RecorderBinding unrecorded(nullptr);
  const Runtime::Binding binding(runtime_);
  const Caller& caller = callers_.front();
  std::vector<std::byte> result(caller.output.bytes());
  std::vector<double> times_ms;
  for (int copy = 0; copy < kCopies; ++copy) {
    const Stopwatch stopwatch;
    upload_input(caller);
    runtime_.queue().download(result.data(), address_of(caller.output), std::ssize(result));
    times_ms.push_back(stopwatch.ms());
  }
  return times_ms;
}

// In place, because a GPU's graph is bound to its input's address.
void Callers::upload_input(const Caller& caller) {
  Queue& queue = Runtime::current(caller.input.device()).queue();
  queue.upload(address_of(caller.input), address_of(caller.host_input), caller.input.bytes());
}

}  // namespace tenscope::detail
