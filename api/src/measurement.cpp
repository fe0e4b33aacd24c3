#include "measurement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "callers.hpp"
#include "gpu_figures.hpp"
#include "model_server.hpp"
#include "photo_classes.hpp"
#include "tenscope/detail/model_access.hpp"
#include "tenscope/detail/operand_log.hpp"
#include "tenscope/detail/snapshot.hpp"
#include "tenscope/detail/system.hpp"
#include "tenscope/detail/text.hpp"

namespace tenscope::detail {
namespace {

constexpr double kDefaultSeconds = 2;
constexpr double kContenderSeconds = 30;
constexpr int64_t kLeastSamples = 5;
// Shares of the sampling time.
constexpr double kWarmupShare = 0.15;
constexpr double kTracedShare = 0.25;
constexpr int64_t kLeastTracedRuns = 5;
constexpr int64_t kMostTracedRuns = 50;

Quota exactly(int64_t runs) { return {runs, runs}; }

double median_of(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

bool is_finite(const Tensor& tensor) {
  return std::ranges::all_of(tensor.to_vector(), [](float value) { return std::isfinite(value); });
}

int64_t total_bytes(const Executor::Types& types) {
  int64_t bytes = 0;
  for (const TensorType& type : types) bytes += type.bytes();
  return bytes;
}

template <class Figures>
void set_contention(Figures& figures, const Samples& samples) {
  if (!samples.contention) return;
  figures.contention_percent = samples.contention->percent();
  figures.contention_ms = samples.contention->lost_ms;
}

// The process's use of the CPU from now on.
class UsageMeter {
 public:
  void read_into(Utilization& utilization) const {
    if (const auto cpu_ns = process_cpu_ns(); cpu_ns && cpu_ns_) {
      utilization.cpu_percent = static_cast<double>(*cpu_ns - *cpu_ns_) / 1e4 / stopwatch_.ms();
    }
    const auto now = cgroup_throttling();
    if (!now || !throttling_) return;
    utilization.throttled_percent =
        100.0 * static_cast<double>(now->throttled_periods - throttling_->throttled_periods) /
        static_cast<double>(std::max<int64_t>(now->periods - throttling_->periods, 1));
  }

 private:
  std::optional<Throttling> throttling_ = cgroup_throttling();
  std::optional<int64_t> cpu_ns_ = process_cpu_ns();
  Stopwatch stopwatch_;
};

class Measurement {
 public:
  Measurement(const Configuration& configuration, const MeasureOptions& options)
      : configuration_(configuration),
        options_(options),
        sweep_(options.sweep),
        seconds_(sweep_.max_time_s.value_or(kDefaultSeconds)),
        model_(ModelAccess::network(*configuration.model), configuration.options),
        executor_(ModelAccess::executor(model_)),
        device_(executor_.backend()->device()),
        input_types_(configuration.inputs->types(configuration.batch)),
        result_(described()) {
    executor_.between_stages = [stop = sweep_.stop] {
      if (stop != nullptr && *stop) throw Stopped{};
    };
    // Whichever run needs them first, the session must know these weights too.
    executor_.around_later_load = [this](FunctionRef<void()> load_stage) {
      const Profiler::Binding binding(profiler_);
      load_stage();
    };
  }

  Measured run() {
    options_.on_phase("loading");
    load();
    options_.on_phase("warming up");
    if (!device_.is_cpu()) start_on_gpu();
    note_first_run(callers_->run(sweep_.warmup ? exactly(*sweep_.warmup)
                                               : Quota{.seconds = seconds_ * kWarmupShare}));
    options_.on_phase("measuring");
    sample();
    options_.on_phase("tracing");
    trace();
    if (gpu_) finish_on_gpu();
    note_backend();
    note_precision();
    note_stages();
    std::vector<Tensor> outputs = callers_->outputs();
    if (!std::ranges::all_of(outputs, is_finite)) {
      result_.warnings.emplace_back("the output holds NaN or infinity");
    }
    check_memory_high(reserved_bytes());
    Tensor logits = classify_photos(model_, configuration_, sweep_, outputs[0], result_);
    std::vector<Load> loads = serve_rates();
    return {std::move(result_), std::move(outputs), callers_->inputs(), std::move(logits),
            std::move(loads)};
  }

 private:
  std::vector<Load> serve_rates() {
    if (sweep_.rates.empty()) return {};
    options_.on_phase("warming up");
    try {
      ModelServer server(model_, configuration_, *callers_, result_, sweep_.stop);
      // The plans for smaller batches may hold weights in another packing.
      if (result_.memory_bytes) result_.memory_bytes->reserved = reserved_bytes();
      return test_under_load(server,
                             {sweep_, configuration_.batch, configuration_.concurrency,
                              configuration_.options.seed, options_.on_phase, options_.has_rivals});
    } catch (const Stopped&) {
      return {};
    }
  }

  Result described() const {
    const ModelOptions& options = configuration_.options;
    const Network& network = ModelAccess::network(model_);
    std::vector<TensorInfo> inputs;
    for (const auto& [dtype, shape] : input_types_) {
      inputs.push_back(
          {model_.input_names()[inputs.size()], to_string(dtype), {shape.begin(), shape.end()}});
    }
    return {.model = network.name,
            .device = options.device,
            .batch_size = configuration_.batch,
            .threads = options.threads,
            .concurrency = configuration_.concurrency,
            .precision = options.precision,
            .kernels = options.kernels,
            .mode = options.eager ? "eager" : "planned",
            .weights_source = network.weights_source,
            .inputs = std::move(inputs),
            .parameters = network.parameters > 0 ? std::optional(network.parameters) : std::nullopt,
            .sizes = configuration_.inputs->sizes(),
            .fixed_batch = configuration_.inputs->fixed_batch()};
  }

  // Recorded, so that the session knows the weights, inputs and outputs when the tracing starts.
  void load() {
    const Profiler::Binding binding(profiler_);
    earlier_tuning_ms_ = executor_.backend()->tuning().ms;
    const Stopwatch stopwatch;
    const int callers = configuration_.concurrency;
    const int64_t bytes =
        total_bytes(input_types_) +
        total_bytes(executor_.known_output_types(input_types_).value_or(Executor::Types()));
    executor_.require_room(input_types_, callers, callers * bytes);
    check_memory_high(result_.parameters.value_or(0) * (result_.precision == "int8" ? 1 : 4) +
                      callers * bytes);
    executor_.prepare({&input_types_, 1}, 1);
    result_.load_ms = stopwatch.ms() - (executor_.backend()->tuning().ms - earlier_tuning_ms_);
    callers_.emplace(model_, configuration_, sweep_);
  }

  // Past memory.high a process is slowed and not ended, so this is no refusal.
  void check_memory_high(int64_t bytes) {
    if (!device_.is_cpu() || !unthrottled_bytes_ || bytes <= *unthrottled_bytes_) return;
    result_.warnings.push_back(fmt::format(
        "The cgroup's memory.high leaves {}, but the model takes {} or more, so the kernel slows "
        "the process, and may stall it.",
        format_bytes(*unthrottled_bytes_), format_bytes(bytes)));
    if (sweep_.on_warning) sweep_.on_warning(result_.warnings.back());
    unthrottled_bytes_.reset();
  }

  // Whatever the warm-up, every sample of a planned model is then a replay of its graph.
  void start_on_gpu() {
    gpu_ = make_gpu_monitor(device_);
    const RecorderBinding unrecorded(nullptr);
    result_.first_run_ms = callers_->rehearse();
    callers_->rehearse();
    set_gpu_sampler(profiler_, gpu_);
    const Profiler::Binding binding(profiler_);
    callers_->rehearse();
  }

  void finish_on_gpu() {
    result_.enqueue_ms = median_of(samples_.enqueue_ms);
    result_.utilization.gpu_percent = untraced_usage_.gpu_percent;
    std::ranges::copy(gpu_->warnings(), std::back_inserter(result_.warnings));
  }

  void note_backend() {
    const std::vector<std::string> warnings = model_.warnings();
    result_.warnings.insert(result_.warnings.begin(), warnings.begin(), warnings.end());
    const auto [ms, file] = executor_.backend()->tuning();
    if (ms > earlier_tuning_ms_) result_.tuning_ms = ms - earlier_tuning_ms_;
    if (!file.empty()) result_.tuning_file = file;
  }

  void note_precision() {
    if (const auto layers = executor_.float_fallbacks(input_types_); !layers.empty()) {
      result_.warnings.push_back(fmt::format(
          "These layers have 8-bit weights, but run in float: {}. int8 needs a plan, activations "
          "with one scale, and weights with one for each output channel at most.",
          some_in_quotes(layers)));
    }
    if (ModelAccess::network(model_).stored_in_fp16 && result_.precision == "fp32") {
      result_.warnings.emplace_back("The file is in fp16, but was computed in fp32.");
    }
    if (ModelAccess::network(model_).casts_to_double) {
      result_.warnings.emplace_back(
          "The file casts some values to double, which were computed as the floats are.");
    }
  }

  void note_stages() {
    const auto [plans, ms] = executor_.later_planning();
    if (plans == 0) return;
    result_.warnings.push_back(
        fmt::format("The plan depends on data. Planning for the sizes and branches that these runs "
                    "met took {:.3g} ms, in {} stage{}. A run that meets new ones plans again.",
                    ms, plans, plans == 1 ? "" : "s"));
  }

  void note_first_run(const Samples& samples) {
    if (!result_.first_run_ms && !samples.run_ms.empty()) result_.first_run_ms = samples.run_ms[0];
  }

  void sample() {
    const int64_t allocations_before = executor_.allocator_stats().allocations;
    std::optional<GpuWatch> watch;
    if (gpu_) {
      result_.transfer_ms = median_of(callers_->time_copies());
      watch.emplace(gpu_);
    }
    const UsageMeter meter;
    samples_ =
        callers_->run(sweep_.iterations ? exactly(*sweep_.iterations)
                                        : Quota{.least_runs = kLeastSamples, .seconds = seconds_});
    note_first_run(samples_);
    while (needs_more_samples()) samples_.append(callers_->run({.seconds = 0.5}));
    meter.read_into(untraced_usage_);
    if (watch) untraced_usage_.gpu_percent = watch->finish(result_.warnings);
    allocations_per_run_ =
        static_cast<double>(executor_.allocator_stats().allocations - allocations_before) /
        static_cast<double>(samples_.run_ms.size());
  }

  bool needs_more_samples() const {
    if (!sweep_.budget || sweep_.iterations || !sweep_.rates.empty() ||
        samples_.elapsed_ms >= 1000 * sweep_.max_time_s.value_or(kContenderSeconds)) {
      return false;
    }
    Result so_far = result_;
    fill_latency(so_far, samples_.run_ms, samples_.elapsed_ms);
    so_far.memory_bytes = MemoryBytes{.reserved = reserved_bytes()};
    return options_.is_contender(so_far);
  }

  int64_t reserved_bytes() const {
    return executor_.allocator_stats().peak_reserved_bytes + callers_->reserved_bytes();
  }

  // The first run shows each step's operands, and how many runs the events have room for. An op has
  // a median only if all its events are kept.
  Samples run_traced(OperandLog& operands) {
    Samples samples = [&] {
      const OperandLog::Binding binding(&operands);
      return callers_->run(exactly(1), &profiler_);
    }();
    const int64_t events_per_run = (operands.steps() + 1) * configuration_.concurrency;
    const int64_t fitting = std::clamp(profiler_.config().max_events / 2 / events_per_run,
                                       kLeastTracedRuns, kMostTracedRuns);
    const int64_t most_runs = std::min(sweep_.iterations.value_or(fitting), fitting);
    samples.append(callers_->run(
        {kLeastTracedRuns - 1, most_runs - 1, seconds_ * kTracedShare - samples.elapsed_ms / 1000},
        &profiler_));
    return samples;
  }

  void trace() {
    profiler_.reset();
    profiler_.start_sampler();
    OperandLog operands;
    const Samples traced = run_traced(operands);
    profiler_.stop_sampler();
    callers_->release_outputs();
    profiler_.disable();

    Snapshot recorded = snapshot(profiler_);
    operands.describe_graph(recorded);
    if (device_.is_cpu()) {
      operands.describe_operands(recorded);
    } else {
      // The session times a run on the host's clock, but its ops and the untraced runs are on the
      // GPU's.
      recorded.run_ms = traced.run_ms;
      recorded.wall_ms = std::reduce(traced.run_ms.begin(), traced.run_ms.end());
    }
    for (const OpStats& op : recorded.ops) result_.flops += op.flops * op.calls;
    result_.flops /= recorded.runs;
    result_.macs = result_.flops / 2;
    fill_latency(result_, std::move(samples_.run_ms), samples_.elapsed_ms);
    fill_profile(result_, recorded, ledger_of(device_));
    if (!samples_.issue_rates.empty()) result_.issue_rate = median_of(samples_.issue_rates);
    set_contention(result_, samples_);
    set_contention(*result_.traced, traced);
    if (!result_.contention_percent) {
      result_.warnings.emplace_back(
          "The kernel does not count the time that threads wait, so contention is unknown.");
    }

    // The session saw nothing of the untraced runs, and those are the ones that these describe.
    result_.allocations_per_run = allocations_per_run_;
    result_.utilization.cpu_percent = untraced_usage_.cpu_percent;
    result_.utilization.throttled_percent = untraced_usage_.throttled_percent;
    if (result_.memory_bytes) result_.memory_bytes->reserved = reserved_bytes();
  }

  const Configuration& configuration_;
  const MeasureOptions& options_;
  const SweepOptions& sweep_;
  double seconds_;
  std::optional<int64_t> unthrottled_bytes_ = unthrottled_memory_bytes();
  Profiler profiler_;
  Model model_;
  Executor& executor_;
  Device device_;
  Executor::Types input_types_;
  Result result_;
  std::optional<Callers> callers_;
  std::shared_ptr<GpuMonitor> gpu_;
  Samples samples_;
  Utilization untraced_usage_;
  double earlier_tuning_ms_ = 0;
  double allocations_per_run_ = 0;
};

}  // namespace

Measured measure(const Configuration& configuration, const MeasureOptions& options) {
  Measured measured = Measurement(configuration, options).run();
  // Only now, so that the two sets of weights need not fit together.
  if (configuration.options.precision != "fp32" &&
      !ModelAccess::network(*configuration.model).quantized) {
    compare_with_fp32(configuration, measured.inputs, measured.outputs, measured.result);
  }
  if (measured.photo_logits.defined()) measured.outputs = {measured.photo_logits};
  return measured;
}

}  // namespace tenscope::detail
