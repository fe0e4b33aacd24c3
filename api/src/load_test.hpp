// One configuration under open-loop load: a run at each rate, and the search for the highest rate
// that keeps the latency budget.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "queue_model.hpp"
#include "tenscope/sweep.hpp"

namespace tenscope::detail {

/// What takes the requests.
class Server {
 public:
  virtual ~Server() = default;
  /// Lets all callers `serve` the queue from the time 0 on, and gives its summary.
  virtual std::optional<Load> serve_all(RequestQueue& queue) = 0;
  /// As `QueueModel` takes them, from all runs so far. They last until the next `serve_all`.
  virtual std::vector<std::span<const double>> service_ms() const = 0;
};

struct LoadOptions {
  const SweepOptions& sweep;
  int64_t most_batch = 1;
  int callers = 1;
  uint64_t seed = 0;
  std::function<void(std::string_view phase)> on_phase;
  /// Whether it competes with others, and so may be given less time once it has lost.
  bool has_rivals = false;
};

/// One for each of the sweep's rates, or for fewer if the sweep is stopped.
std::vector<Load> test_under_load(Server& server, const LoadOptions& options);

}  // namespace tenscope::detail
