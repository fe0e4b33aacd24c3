#include "callers.hpp"

#include <algorithm>
#include <future>
#include <numeric>
#include <optional>
#include <system_error>

#include "tenscope/detail/model_access.hpp"

namespace tenscope::detail {

void Samples::append(const Samples& more) {
  run_ms.insert(run_ms.end(), more.run_ms.begin(), more.run_ms.end());
  enqueue_ms.insert(enqueue_ms.end(), more.enqueue_ms.begin(), more.enqueue_ms.end());
  issue_rates.insert(issue_rates.end(), more.issue_rates.begin(), more.issue_rates.end());
  elapsed_ms += more.elapsed_ms;
  if (!contention || !more.contention) return;
  contention->asked_ms += more.contention->asked_ms;
  contention->lost_ms += more.contention->lost_ms;
}

Callers::Callers(const Model& model, const Configuration& configuration,
                 const SweepOptions& options)
    : executor_(ModelAccess::executor(model)),
      options_(options),
      threads_(executor_.backend()->device().is_cpu() ? configuration.options.threads : 1),
      runtime_(executor_.backend()) {
  const Runtime::Binding binding(runtime_);
  const ModelInputs& inputs = *configuration.inputs;
  const auto outputs = executor_.known_output_types(inputs.types(configuration.batch));
  has_fixed_outputs_ = outputs.has_value();
  callers_.resize(configuration.concurrency);
  for (Caller& caller : callers_) {
    caller.host_inputs = inputs.make(configuration.batch, configuration.options.seed);
    for (const Tensor& input : caller.host_inputs) {
      caller.inputs.push_back(input.to(runtime_.backend().device()));
    }
    if (!outputs) caller.outputs.resize(model.output_names().size());
    for (const TensorType& output : outputs.value_or(Executor::Types())) {
      caller.outputs.push_back(runtime_.allocate(output, row_major(output.shape.rank())));
    }
  }
}

std::vector<Tensor> Callers::outputs() const {
  std::vector<Tensor> outputs = callers_.front().outputs;
  for (Tensor& output : outputs) output = output.to(Device{});
  return outputs;
}

void Callers::release_outputs() {
  if (has_fixed_outputs_) return;
  const RecorderBinding unrecorded(nullptr);
  for (Caller& caller : callers_) {
    for (Tensor& output : caller.outputs) output = copy_of(output.to(Device{}));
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

std::optional<Contention> Callers::in_parallel(FunctionRef<void(int caller)> work) const {
  const auto count = static_cast<int>(callers_.size());
  const ContentionMeter meter(threads_ * count);
  std::atomic<int64_t> others_waited_ns = 0;
  std::vector<std::future<void>> others;
  // If a thread cannot start, the broken promise ends those that wait.
  std::promise<void> start;
  const std::shared_future<void> started = start.get_future();
  try {
    for (int caller = 1; caller < count; ++caller) {
      others.push_back(std::async(std::launch::async, [&, started, caller] {
        started.get();
        work(caller);
        others_waited_ns += thread_waited_ns();
      }));
    }
  } catch (const std::system_error& error) {
    throw Unavailable("cannot start a thread for each of " + std::to_string(count) +
                      " callers: " + error.what());
  }
  start.set_value();
  work(0);
  for (std::future<void>& other : others) other.get();
  return meter.read(others_waited_ns);
}

Samples Callers::run(const Quota& quota, const Profiler* profiler) {
  std::vector<std::vector<Run>> by_caller(callers_.size());
  const auto contention = in_parallel(
      [&](int caller) { by_caller[caller] = run_one(callers_[caller], quota, profiler); });
  std::vector<Run> runs;
  for (const std::vector<Run>& own : by_caller) runs.insert(runs.end(), own.begin(), own.end());
  Samples samples = samples_of(runs);
  samples.contention = contention;
  return samples;
}

Samples Callers::samples_of(const std::vector<Run>& runs) const {
  Samples samples;
  std::vector<Interval> intervals;
  for (const auto& [on_host, on_gpu, issue_rate] : runs) {
    if (issue_rate) samples.issue_rates.push_back(*issue_rate);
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
  constexpr double kProbeIntervalMs = 4;
  std::vector<Run> runs;
  double elapsed_ms = 0;
  double next_probe_ms = 0;
  for (int64_t run = 0; run < quota.most_runs; ++run) {
    if (run >= quota.least_runs && elapsed_ms >= quota.seconds * 1000) break;
    if (options_.stop != nullptr && *options_.stop) throw Stopped{};
    if (options_.fill_input) {
      options_.fill_input(caller.runs++, caller.host_inputs[0]);
      if (uses_gpu()) upload_inputs(caller);
    }
    std::optional<Profiler::Binding> binding;
    std::optional<Profiler::Run> recorded;
    if (profiler != nullptr) {
      binding.emplace(*profiler);
      recorded.emplace(*profiler);
    }
    RunTimes times;
    const double start_ms = clock_.ms();
    run_once(caller, &times);
    const double run_ms = clock_.ms() - start_ms;
    recorded.reset();
    runs.push_back({{start_ms, run_ms}, times});
    elapsed_ms += run_ms;
    if (profiler == nullptr && !uses_gpu() && elapsed_ms >= next_probe_ms) {
      runs.back().issue_rate = probe_issue_rate();
      next_probe_ms = elapsed_ms + kProbeIntervalMs;
    }
  }
  return runs;
}

void Callers::run_once(Caller& caller, RunTimes* times) const {
  if (!has_fixed_outputs_) std::ranges::fill(caller.outputs, Tensor());
  executor_.run(caller.inputs, caller.outputs, times);
}

double Callers::rehearse() {
  const Stopwatch stopwatch;
  run_once(callers_.front());
  const double first_ms = stopwatch.ms();
  for (Caller& caller : std::span(callers_).subspan(1)) run_once(caller);
  return first_ms;
}

std::vector<double> Callers::time_copies() {
  constexpr int kCopies = 7;
  const RecorderBinding unrecorded(nullptr);
  const Runtime::Binding binding(runtime_);
  const Caller& caller = callers_.front();
  std::vector<std::byte> result(std::ranges::max(caller.outputs, {}, &Tensor::bytes).bytes());
  std::vector<double> times_ms;
  for (int copy = 0; copy < kCopies; ++copy) {
    const Stopwatch stopwatch;
    upload_inputs(caller);
    for (const Tensor& output : caller.outputs) {
      runtime_.queue().download(result.data(), address_of(output), output.bytes());
    }
    times_ms.push_back(stopwatch.ms());
  }
  return times_ms;
}

// In place, because a GPU's graph is bound to its input's address.
void Callers::upload_inputs(const Caller& caller) {
  for (size_t i = 0; i < caller.inputs.size(); ++i) {
    const Tensor& input = caller.inputs[i];
    Queue& queue = Runtime::current(input.device()).queue();
    queue.upload(address_of(input), address_of(caller.host_inputs[i]), input.bytes());
  }
}

}  // namespace tenscope::detail
