// Percentiles over the latest requests.
#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>

#include "tenscope/detail/statistics.hpp"
#include "tenscope/error.hpp"
#include "tenscope/request.hpp"

namespace tenscope {
namespace {

constexpr int64_t kMostRequests = 10'000'000;

/// One figure of the requests that have it, oldest first.
class Series {
 public:
  /// Values of one request add up.
  void add(int64_t request, double value) {
    if (values_.empty() || values_.back().request != request) values_.push_back({request, 0});
    values_.back().value += value;
  }

  /// Keeps the requests in [begin, end).
  void keep(int64_t begin, int64_t end) noexcept {
    while (!empty() && values_.front().request < begin) values_.pop_front();
    while (!empty() && values_.back().request >= end) values_.pop_back();
  }

  bool empty() const { return values_.empty(); }

  Percentiles percentiles() const {
    std::vector<double> samples(values_.size());
    std::ranges::transform(values_, samples.begin(), &Value::value);
    return detail::latency_stats(samples);
  }

 private:
  struct Value {
    int64_t request;
    double value;
  };
  std::deque<Value> values_;
};

/// A series for each name. A name goes when its last request leaves the window.
class NamedSeries {
 public:
  void add(int64_t request, std::span<const RequestStep> steps) {
    for (const RequestStep& step : steps) {
      auto entry = by_name_.find(step.name);
      if (entry == by_name_.end()) entry = by_name_.try_emplace(std::string(step.name)).first;
      entry->second.add(request, step.total_ms);
    }
  }

  void keep(int64_t begin, int64_t end) noexcept {
    for (auto entry = by_name_.begin(); entry != by_name_.end();) {
      entry->second.keep(begin, end);
      entry = entry->second.empty() ? by_name_.erase(entry) : std::next(entry);
    }
  }

  std::vector<StepPercentiles> percentiles() const {
    std::vector<StepPercentiles> steps;
    steps.reserve(by_name_.size());
    for (const auto& [name, series] : by_name_) steps.push_back({name, series.percentiles()});
    std::ranges::stable_sort(steps, std::greater{}, [](const StepPercentiles& step) {
      return step.time_ms.mean * static_cast<double>(step.time_ms.samples);
    });
    return steps;
  }

 private:
  std::map<std::string, Series, std::less<>> by_name_;
};

struct Figures {
  int64_t requests = 0;
  double total_latency_ms = 0;
  Series latency_ms, peak_bytes, gpu_peak_bytes;
  NamedSeries ops, scopes;

  void add(const RequestProfile& profile) {
    latency_ms.add(requests, profile.latency_ms());
    peak_bytes.add(requests, static_cast<double>(profile.peak_bytes()));
    gpu_peak_bytes.add(requests, static_cast<double>(profile.gpu_peak_bytes()));
    ops.add(requests, profile.ops());
    scopes.add(requests, profile.scopes());
    total_latency_ms += profile.latency_ms();
    ++requests;
  }

  /// Drops older requests, and what an `add` that failed has left.
  void keep_latest(int64_t count) noexcept {
    for (Series* series : {&latency_ms, &peak_bytes, &gpu_peak_bytes}) {
      series->keep(requests - count, requests);
    }
    for (NamedSeries* steps : {&ops, &scopes}) steps->keep(requests - count, requests);
  }
};

}  // namespace

struct RollingProfile::Window {
  int64_t size = 0;
  std::mutex mutex;
  Figures figures;
};

RollingProfile::RollingProfile(int64_t window) : window_(std::make_shared<Window>()) {
  if (window < 1 || window > kMostRequests) {
    throw InvalidInput(
        fmt::format("RollingProfile: the window is {} requests, but must be from 1 to {}", window,
                    kMostRequests));
  }
  window_->size = window;
}

void RollingProfile::add(const RequestProfile& profile) {
  const std::lock_guard lock(window_->mutex);
  try {
    window_->figures.add(profile);
  } catch (...) {
    window_->figures.keep_latest(window_->size);
    throw;
  }
  window_->figures.keep_latest(window_->size);
}

std::optional<RollingSummary> RollingProfile::summary() const {
  // Sorting a copy holds no request back.
  std::unique_lock lock(window_->mutex);
  const Figures figures = window_->figures;
  lock.unlock();
  if (figures.requests == 0) return std::nullopt;
  return RollingSummary{figures.requests,
                        figures.latency_ms.percentiles(),
                        figures.peak_bytes.percentiles(),
                        figures.gpu_peak_bytes.percentiles(),
                        figures.ops.percentiles(),
                        figures.scopes.percentiles(),
                        figures.total_latency_ms};
}

}  // namespace tenscope
