// Poisson arrivals, and what a queue would make of them, by discrete-event simulation.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "request_queue.hpp"

namespace tenscope::detail {

/// The times of a Poisson process of rate 1, given that its arrival number `count` comes at the
/// time `count`. A seed gives the same on every machine.
std::vector<double> poisson_arrivals(int64_t count, uint64_t seed);

/// A few hundred arrivals may happen to be much calmer or burstier than a long run, which moves a
/// p99 by a third. Of many seeded draws, this is the one that queues most like a long run does, at
/// a fixed service time. It depends on no model, so all candidates meet the same traffic.
std::vector<double> typical_arrivals(int64_t count, uint64_t seed, double percentile);

/// A long run, in which each service time is drawn from the measured ones.
class QueueModel {
 public:
  /// `service_ms[n - 1]` are times of runs that served `n` requests, for each `n` up to the batch
  /// size. None is empty.
  QueueModel(std::vector<std::span<const double>> service_ms, int callers, double percentile);

  /// The rate at which full batches just keep up.
  double capacity() const;
  /// At the percentile, queueing included.
  double latency_ms(double rate) const;
  /// Empty if not even a request that never waits keeps the budget.
  std::optional<double> max_rate(double budget_ms) const;

 private:
  std::vector<std::span<const double>> service_ms_;
  int callers_;
  double percentile_;
  std::vector<double> arrivals_;
};

}  // namespace tenscope::detail
