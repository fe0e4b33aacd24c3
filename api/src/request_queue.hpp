// The queue of an open-loop run. Arrivals are planned beforehand, so a caller that stalls delays no
// arrival, and its stall counts in the latency of every request that had to wait for it.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "tenscope/detail/function_ref.hpp"
#include "tenscope/result.hpp"

namespace tenscope::detail {

/// The arrivals, and who serves them.
struct Traffic {
  double rate = 1;  ///< requests a second
  int64_t most_batch = 1;
  int callers = 1;
};

/// First come, first served, by any number of threads. Times count from the start of the run.
class RequestQueue {
 public:
  /// `arrivals` rise, are in units of their mean gap, and are at least one.
  RequestQueue(std::vector<double> arrivals, const Traffic& traffic);

  struct Batch {
    int64_t first = 0, count = 0;
    double ready_ms = 0;  ///< when its last request arrives
  };

  /// What is waiting, up to the batch size, or else the next request to come. Empty when none is
  /// left, or once an overload has lasted past the last arrival.
  std::optional<Batch> take(double now_ms);
  void answer(const Batch& batch, double start_ms, double end_ms);

  // Once no caller is at work any more:

  /// Of each request that arrived by `now_ms`. One that was not served counts with its wait so far.
  std::vector<double> latencies_ms(double now_ms) const;
  /// The measured fields. Empty if nothing was served.
  std::optional<Load> summary(double now_ms) const;

 private:
  struct Service {
    double start_ms = -1, end_ms = -1;
    bool done() const { return end_ms >= 0; }
  };

  bool is_overloaded() const;

  Traffic traffic_;
  std::vector<double> arrivals_ms_;
  std::vector<Service> services_;
  std::mutex mutex_;
  int64_t next_ = 0;
  int64_t served_ = 0, runs_ = 0;
  int64_t full_runs_ = 0;
  double full_runs_ms_ = 0;
};

class QueueClock {
 public:
  virtual ~QueueClock() = default;
  virtual double now_ms() = 0;
  virtual void sleep_until(double ms) = 0;
};

/// One caller's loop: `run(count)` serves so many requests. Returns early once `stop` is true.
void serve(RequestQueue& queue, QueueClock& clock, FunctionRef<void(int64_t count)> run,
           const std::atomic<bool>* stop = nullptr);

}  // namespace tenscope::detail
