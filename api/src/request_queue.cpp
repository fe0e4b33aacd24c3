#include "request_queue.hpp"

#include <algorithm>

#include "tenscope/detail/statistics.hpp"

namespace tenscope::detail {
namespace {

// An overloaded run goes on for so long after its last arrival, and for so many runs at least.
constexpr double kOverloadGraceMs = 1000;
constexpr int64_t kLeastOverloadedRuns = 5;

}  // namespace

RequestQueue::RequestQueue(std::vector<double> arrivals, const Traffic& traffic)
    : traffic_(traffic), arrivals_ms_(std::move(arrivals)), services_(arrivals_ms_.size()) {
  for (double& arrival : arrivals_ms_) arrival *= 1000 / traffic.rate;
}

std::optional<RequestQueue::Batch> RequestQueue::take(double now_ms) {
  const std::lock_guard lock(mutex_);
  const int64_t left = std::ssize(arrivals_ms_) - next_;
  if (left == 0 || (now_ms > arrivals_ms_.back() + kOverloadGraceMs &&
                    runs_ >= kLeastOverloadedRuns && is_overloaded())) {
    return {};
  }
  const int64_t most = std::min(left, traffic_.most_batch);
  int64_t count = 1;
  while (count < most && arrivals_ms_[next_ + count] <= now_ms) ++count;
  next_ += count;
  return Batch{next_ - count, count, arrivals_ms_[next_ - 1]};
}

void RequestQueue::answer(const Batch& batch, double start_ms, double end_ms) {
  const std::lock_guard lock(mutex_);
  std::fill_n(services_.begin() + batch.first, batch.count, Service{start_ms, end_ms});
  served_ += batch.count;
  ++runs_;
  if (batch.count < traffic_.most_batch) return;
  ++full_runs_;
  full_runs_ms_ += end_ms - start_ms;
}

// A queue is unstable if requests arrive faster than full batches take them away. Callers that are
// always busy with smaller batches are no overload, since their batches can still grow.
bool RequestQueue::is_overloaded() const {
  const int64_t in_full_runs = full_runs_ * traffic_.most_batch;
  return 2 * in_full_runs > served_ && traffic_.rate * full_runs_ms_ / 1000 >=
                                           static_cast<double>(in_full_runs * traffic_.callers);
}

std::vector<double> RequestQueue::latencies_ms(double now_ms) const {
  std::vector<double> latencies;
  latencies.reserve(arrivals_ms_.size());
  for (size_t i = 0; i < arrivals_ms_.size() && arrivals_ms_[i] <= now_ms; ++i) {
    latencies.push_back((services_[i].done() ? services_[i].end_ms : now_ms) - arrivals_ms_[i]);
  }
  return latencies;
}

std::optional<Load> RequestQueue::summary(double now_ms) const {
  if (served_ == 0) return {};
  Load load{
      .rate = traffic_.rate, .overloaded = is_overloaded(), .samples_ms = latencies_ms(now_ms)};
  std::vector<double> waits_ms = load.samples_ms;
  std::vector<double> services_ms;
  for (size_t i = 0; i < waits_ms.size(); ++i) {
    if (!services_[i].done()) continue;
    waits_ms[i] = services_[i].start_ms - arrivals_ms_[i];
    services_ms.push_back(services_[i].end_ms - services_[i].start_ms);
  }
  load.requests = std::ssize(load.samples_ms);
  load.unserved = load.requests - served_;
  load.achieved_rate = 1000 * static_cast<double>(served_) / now_ms;
  load.latency_ms = latency_stats(load.samples_ms);
  load.queue_ms = latency_stats(waits_ms);
  load.service_ms = latency_stats(services_ms);
  load.mean_batch_size = static_cast<double>(served_) / static_cast<double>(runs_);
  return load;
}

void serve(RequestQueue& queue, QueueClock& clock, FunctionRef<void(int64_t count)> run,
           const std::atomic<bool>* stop) {
  constexpr double kStopIntervalMs = 50;
  while (const std::optional<RequestQueue::Batch> batch = queue.take(clock.now_ms())) {
    for (;;) {
      if (stop != nullptr && *stop) return;
      const double now_ms = clock.now_ms();
      if (now_ms >= batch->ready_ms) break;
      clock.sleep_until(std::min(batch->ready_ms, now_ms + kStopIntervalMs));
    }
    const double start_ms = clock.now_ms();
    run(batch->count);
    queue.answer(*batch, start_ms, clock.now_ms());
  }
}

}  // namespace tenscope::detail
