#include "tenscope/sweep.hpp"

#include <algorithm>
#include <map>
#include <new>
#include <set>

#include "callers.hpp"
#include "commit.hpp"
#include "configurations.hpp"
#include "measurement.hpp"
#include "model_accuracy.hpp"
#include "pruning.hpp"
#include "reproduction.hpp"
#include "tenscope/detail/budget.hpp"
#include "tenscope/detail/devices.hpp"
#include "tenscope/detail/snapshot.hpp"
#include "tenscope/detail/stream.hpp"

namespace tenscope {
namespace detail {
namespace {

/// Runs that took less than a few of the scheduler's slices may just have been lucky.
bool shows_quiet(const Result& result) {
  constexpr double kLeastMs = 100;
  const LatencyStats& latency = *result.latency_ms;
  return !is_contended(result) && latency.mean * static_cast<double>(latency.samples) >= kLeastMs;
}

class Sweep {
 public:
  Sweep(Agenda agenda, const SweepOptions& options)
      : configurations_(std::move(agenda.configurations)),
        options_(options),
        pruning_(options),
        report_(new_report()) {
    list_samples();
    report_.label = options.label;
    report_.build.commit = build_commit();
    report_.skipped = std::move(agenda.skipped);
    for (Failure& failure : agenda.failures) {
      const Unavailable error(failure.error);
      fail(std::move(failure), error);
    }
  }

  Report run() {
    describe_gpus();
    for (const Configuration& configuration : configurations_) attempt(configuration);
    describe_devices(report_.machine);
    if (options_.budget || calls_for_verdict(report_.results)) {
      report_.recommendation = recommend(report_, options_.budget.value_or(Budget()));
    }
    analyze(report_, options_.thresholds);
    return std::move(report_);
  }

 private:
  struct Probed {
    Ceilings ceilings;
    int tries = 0;
  };

  /// Photos are prepared for each size anew. Samples from a file have their own, whatever is timed.
  using Scored = std::tuple<const Model*, int64_t, int64_t>;

  Scored scored_in(const Configuration& configuration) const {
    std::error_code absent;
    const bool has_photos = std::filesystem::is_directory(options_.data, absent) ||
                            std::filesystem::is_directory(options_.calibration, absent);
    const Size2d size = has_photos ? configuration.inputs->image_size().value_or(0) : 0;
    return {configuration.model, size.height, size.width};
  }

  // All models are scored on the same samples, so one that borrows some takes them from all.
  void list_samples() {
    std::map<Scored, std::vector<Configuration>> groups;
    for (const Configuration& it : configurations_) groups[scored_in(it)].push_back(it);
    for (const auto& [scored, group] : groups) accuracies_.try_emplace(scored, group, options_);
    if (std::ranges::none_of(accuracies_, [](const auto& it) { return it.second.borrows(); }))
      return;
    for (auto& [scored, accuracy] : accuracies_) accuracy.lend();
  }

  // Before any work, since a GPU that has faulted may not answer.
  void describe_gpus() {
    std::set<int> indices;
    for (const Configuration& configuration : configurations_) {
      const Device device = Device::parse(configuration.options.device);
      if (!device.is_cpu()) indices.insert(device.index);
    }
    for (const int index : indices) {
      report_.machine.gpus.push_back(describe_gpu({Device::Kind::cuda, index}));
    }
  }

  void attempt(const Configuration& configuration) {
    if (gpu_lost_ && !Device::parse(configuration.options.device).is_cpu()) {
      report_.skipped.push_back(configuration.failure("an earlier error left the GPU unusable"));
      return;
    }
    try {
      if (options_.stop != nullptr && *options_.stop) throw Stopped{};
      if (auto reason = pruning_.why_hopeless(configuration)) {
        return report_.skipped.push_back(configuration.failure(std::move(*reason)));
      }
      add_result(configuration);
      ++measured_;
      seconds_each_ = stopwatch_.ms() / 1000 / measured_;
    } catch (const Stopped&) {
      report_.skipped.push_back(configuration.failure("the sweep was interrupted"));
    } catch (const Error& error) {
      fail(configuration.failure(error.what()), error);
    } catch (const std::bad_alloc&) {
      const OutOfMemory error("the host ran out of memory");
      fail(configuration.failure(error.what()), error);
    }
  }

  void add_result(const Configuration& configuration) {
    const std::string description = configuration.description();
    const auto on_phase = [&](std::string_view phase) {
      if (!options_.on_progress) return;
      options_.on_progress({static_cast<int>(&configuration - configurations_.data()),
                            static_cast<int>(configurations_.size()), description, phase,
                            seconds_left(configuration)});
    };
    const auto contends = [&](const Result& result) { return is_contender(result); };
    ModelAccuracy& accuracy = accuracies_.at(scored_in(configuration));
    Configuration settled = configuration;
    settled.options = accuracy.options_for(configuration, on_phase);
    Measured measured = measure(settled, {options_, contends, on_phase,
                                          configurations_.size() > 1 && !options_.measure_all});
    try {
      measured.result.ceilings = ceilings_for(configuration.options, measured.result);
    } catch (const Unavailable& error) {
      fail(configuration.failure(std::string("no ceilings: ") + error.what()), error);
    }
    try {
      accuracy.add_to(measured.result, settled, on_phase);
    } catch (const Stopped&) {
      measured.result.warnings.emplace_back("The sweep was interrupted before this was scored.");
    } catch (const Error& error) {
      fail(configuration.failure(std::string("no score: ") + error.what()), error);
    }
    if (measured.loads.empty()) return publish(configuration, std::move(measured.result), measured);
    for (Load& load : measured.loads) {
      Result result = measured.result;
      result.load = std::move(load);
      publish(configuration, std::move(result), measured);
      measured.result.trace.reset();  // or a trace file would hold the same runs again
    }
  }

  void publish(const Configuration& configuration, Result result, const Measured& measured) {
    if (!options_.rates.empty() && options_.stop != nullptr && *options_.stop) {
      result.warnings.emplace_back(
          "The sweep was interrupted, so its runs under load may be short.");
    }
    std::optional<double> rate;
    if (!options_.rates.empty()) rate = result.load ? result.load->rate : options_.rates.front();
    result.reproduction = reproduction_of(configuration, options_, rate);
    pruning_.note(configuration, result);
    report_.results.push_back(std::move(result));
    if (options_.on_result) options_.on_result(report_.results.back(), measured.outputs[0]);
    if (!options_.on_outputs) return;
    NamedTensors outputs;
    for (size_t i = 0; i < measured.outputs.size(); ++i) {
      outputs[configuration.model->output_names()[i]] = measured.outputs[i];
    }
    options_.on_outputs(report_.results.back(), outputs);
  }

  std::optional<double> seconds_left(const Configuration& current) const {
    if (!seconds_each_) return {};
    const auto left =
        std::count_if(&current, configurations_.data() + configurations_.size(),
                      [&](const Configuration& it) { return !pruning_.why_hopeless(it); });
    const double spent_on_current = stopwatch_.ms() / 1000 - *seconds_each_ * measured_;
    return *seconds_each_ * static_cast<double>(left) -
           std::min(spent_on_current, *seconds_each_ / 2);
  }

  bool is_contender(const Result& result) const {
    Report report{.results = report_.results};
    report.results.push_back(result);
    return std::ranges::count(contenders(report, *options_.budget), report_.results.size()) > 0;
  }

  // Measured while no model is loaded, and once for all results that share them. Those of a busy
  // moment get two more tries, after a quiet result.
  const Ceilings& ceilings_for(const ModelOptions& options, const Result& result) {
    constexpr int kMostTries = 3;
    Probed& probed = ceilings_[{options.device, options.precision, options.threads}];
    while (probed.tries == 0 ||
           (probed.tries < kMostTries && is_contended(probed.ceilings) && shows_quiet(result))) {
      const auto backend =
          make_backend({options.device, options.kernels, options.precision, options.threads});
      const ContentionMeter meter(options.threads);
      Ceilings ceilings = backend->measure_ceilings();
      if (const auto contention = meter.read(); contention && backend->device().is_cpu()) {
        ceilings.contention_percent = contention->percent();
      }
      probed = {std::move(ceilings), probed.tries + 1};
    }
    return probed.ceilings;
  }

  void fail(Failure failure, const Error& error) {
    report_.failures.push_back(std::move(failure));
    if (dynamic_cast<const DeviceLost*>(&error) != nullptr) gpu_lost_ = true;
    if (options_.on_failure) options_.on_failure(error);
  }

  std::vector<Configuration> configurations_;
  const SweepOptions& options_;
  Pruning pruning_;
  Stopwatch stopwatch_;
  int measured_ = 0;
  std::optional<double> seconds_each_;
  Report report_;
  bool gpu_lost_ = false;
  std::map<Scored, ModelAccuracy> accuracies_;
  std::map<std::tuple<std::string, std::string, int>, Probed> ceilings_;
};

}  // namespace
}  // namespace detail

Report profile(const std::vector<Model>& models, const SweepOptions& options) {
  return detail::Sweep(detail::make_agenda(models, options), options).run();
}

Report profile(const Model& model, const SweepOptions& options) {
  return profile(std::vector{model}, options);
}

}  // namespace tenscope
