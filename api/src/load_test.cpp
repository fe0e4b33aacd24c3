#include "load_test.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tenscope/detail/statistics.hpp"

namespace tenscope::detail {
namespace {

// Without a count or a time from the options, a run lasts until its samples can bound the
// percentile, within these times.
constexpr double kLeastSeconds = 2;
constexpr double kMostSeconds = 30;
constexpr double kMostTrialSeconds = 12;
// For a candidate among several that has missed the budget at every rate that was asked for.
constexpr double kMostLoserSeconds = 1.5;
constexpr double kLeastRequests = 5;
constexpr double kMostRequests = 1'000'000;
// From this share of the capacity on, a short run is enough to show the overload.
constexpr double kClearOverload = 1.2;
// From one trial's rate to the next. They grow, so the search ends when it turns back.
constexpr std::array kTrialSteps = {1.08, 1.12, 1.25};

class LoadTest {
 public:
  LoadTest(Server& server, const LoadOptions& options)
      : server_(server),
        options_(options),
        sweep_(options.sweep),
        budget_(sweep_.budget.value_or(Budget())) {}

  std::vector<Load> run() {
    std::vector<Load> loads;
    for (const double rate : sweep_.rates) {
      if (stopped() || std::ranges::count(loads, rate, &Load::rate) > 0) continue;
      options_.on_phase(fmt::format("{:.6g} requests/s", rate));
      const double requests = requests_for(rate, kMostSeconds);
      if (requests == kLeastRequests && requests / rate > kMostSeconds && sweep_.on_warning) {
        sweep_.on_warning(
            fmt::format("A run takes five requests at least, which at this rate is {:.0f} s.",
                        requests / rate));
      }
      if (auto load = run_at(rate, requests)) loads.push_back(*load);
    }
    if (loads.empty()) return loads;
    predict(loads);
    if (budget_.latency_ms) confirm(loads);
    return loads;
  }

 private:
  bool stopped() const { return sweep_.stop != nullptr && *sweep_.stop; }

  QueueModel model() const { return {server_.service_ms(), options_.callers, budget_.percentile}; }

  double requests_for(double rate, double most_seconds) const {
    if (sweep_.iterations) return static_cast<double>(*sweep_.iterations) * options_.callers;
    if (sweep_.max_time_s) return std::max(kLeastRequests, rate * *sweep_.max_time_s);
    const bool hopeless = rate > kClearOverload * model().capacity();
    const double wanted = hopeless ? 0 : static_cast<double>(samples_to_bound(budget_.percentile));
    return std::max(kLeastRequests, std::clamp(wanted, rate * kLeastSeconds, rate * most_seconds));
  }

  /// So many that one of them lies beyond the percentile.
  double requests_to_confirm() const { return std::round(100 / (100 - budget_.percentile)); }

  std::optional<Load> run_at(double rate, double requests) {
    const auto count = static_cast<int64_t>(std::ceil(std::min(requests, kMostRequests)));
    RequestQueue queue(typical_arrivals(count, options_.seed, budget_.percentile),
                       {rate, options_.most_batch, options_.callers});
    std::optional<Load> load = server_.serve_all(queue);
    // A short run may end before its batches have grown to their full size.
    if (load && options_.most_batch > 1 && rate >= model().capacity()) load->overloaded = true;
    return load;
  }

  double latency_of(const Load& load) const {
    std::vector<double> sorted = load.samples_ms;
    std::ranges::sort(sorted);
    return percentile_of(sorted, budget_.percentile);
  }

  void predict(std::vector<Load>& loads) const {
    const QueueModel queue = model();
    std::vector<RatePoint> curve;
    for (const double share : {0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95}) {
      const double rate = share * queue.capacity();
      curve.push_back({rate, queue.latency_ms(rate)});
    }
    const auto max_rate = budget_.latency_ms ? queue.max_rate(*budget_.latency_ms) : std::nullopt;
    for (Load& load : loads) {
      load.budget_ms = budget_.latency_ms;
      load.percentile = budget_.percentile;
      if (load.rate < queue.capacity()) load.predicted_ms = queue.latency_ms(load.rate);
      load.predicted_max_rate = max_rate;
      load.predicted = curve;
    }
  }

  /// What the runs so far say of the highest rate.
  struct Bracket {
    std::vector<double> kept;
    double missed = HUGE_VAL;

    std::optional<double> highest() const {
      std::optional<double> rate;
      for (const double other : kept) {
        if (other < missed) rate = std::max(other, rate.value_or(0));
      }
      return rate;
    }
  };

  /// Whether the run kept the budget.
  bool add_run(Bracket& bracket, const Load& load) const {
    const bool kept = !load.overloaded && latency_of(load) <= *budget_.latency_ms;
    if (!load.overloaded && static_cast<double>(load.requests) < requests_to_confirm()) return kept;
    if (kept) bracket.kept.push_back(load.rate);
    if (!kept) bracket.missed = std::min(bracket.missed, load.rate);
    return kept;
  }

  /// Gives the reason why it ended with no more runs, which matters only if none kept the budget.
  std::string search(double predicted, Bracket& bracket, std::vector<RatePoint>& trials) {
    double rate = std::max(predicted, bracket.highest().value_or(0) * kTrialSteps[0]);
    rate = std::min(rate, bracket.missed / kTrialSteps[0]);
    if (options_.has_rivals && bracket.kept.empty() && bracket.missed < HUGE_VAL &&
        requests_to_confirm() / rate > kMostLoserSeconds) {
      return "it is over the budget at the rates asked for; --measure-all confirms it";
    }
    for (size_t trial = 0;; ++trial) {
      if (rate <= bracket.highest().value_or(0) || rate >= bracket.missed) return "";
      const double seconds = requests_to_confirm() / rate;
      if (seconds > std::max(kMostTrialSeconds, sweep_.max_time_s.value_or(0))) {
        return fmt::format("a run at {:.3g} requests/s takes {:.0f} s, which --max-time can allow",
                           rate, std::ceil(seconds));
      }
      options_.on_phase(fmt::format("confirming {:.3g} requests/s", rate));
      const double requests =
          std::max(requests_for(rate, kMostTrialSeconds), requests_to_confirm());
      const std::optional<Load> load = stopped() ? std::nullopt : run_at(rate, requests);
      if (!load || stopped()) return "the sweep was interrupted";
      if (!load->overloaded) trials.push_back({rate, latency_of(*load)});
      const bool kept = add_run(bracket, *load);
      if (trial == kTrialSteps.size()) {
        return fmt::format("no run down to {:.3g} requests/s kept the budget", rate);
      }
      rate = kept ? rate * kTrialSteps[trial] : rate / kTrialSteps[trial];
    }
  }

  void confirm(std::vector<Load>& loads) {
    Bracket bracket;
    for (const Load& load : loads) add_run(bracket, load);
    std::vector<RatePoint> trials;
    const std::optional<double> predicted = loads.front().predicted_max_rate;
    const std::string note = predicted ? search(*predicted, bracket, trials)
                                       : "a request that never waits is already over the budget";
    for (Load& load : loads) {
      load.max_rate = bracket.highest();
      load.trials = trials;
      if (!load.max_rate) load.max_rate_note = note;
    }
  }

  Server& server_;
  const LoadOptions& options_;
  const SweepOptions& sweep_;
  Budget budget_;
};

}  // namespace

std::vector<Load> test_under_load(Server& server, const LoadOptions& options) {
  return LoadTest(server, options).run();
}

}  // namespace tenscope::detail
