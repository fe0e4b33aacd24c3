// A configuration's callers, serving a queue with the real model in real time.
#pragma once

#include <map>
#include <mutex>

#include "callers.hpp"
#include "load_test.hpp"

namespace tenscope::detail {

/// Requests come from the host and their answers go there, so on a GPU a run includes its copies.
class ModelServer final : public Server {
 public:
  /// Plans and warms up each batch size. `back_to_back` has the times of the largest so far. Throws
  /// `Stopped` once `stop` is true.
  ModelServer(const Model& model, const Configuration& configuration, Callers& callers,
              const Result& back_to_back, const std::atomic<bool>* stop);

  std::optional<Load> serve_all(RequestQueue& queue) override;
  std::vector<std::span<const double>> service_ms() const override;

 private:
  struct Operands {
    std::vector<Tensor> inputs, outputs;
  };

  struct BatchSize {
    std::vector<Operands> by_caller;
    /// The times of its runs.
    std::vector<double> warm_up_ms, served_ms;
  };

  /// Gives the time that it took.
  double run(BatchSize& size, int caller) const;

  Executor& executor_;
  Callers& callers_;
  const std::atomic<bool>* stop_;
  bool has_fixed_outputs_ = true;
  /// Fewer requests than a size are padded to it.
  std::map<int64_t, BatchSize> sizes_;
  std::mutex times_mutex_;
};

}  // namespace tenscope::detail
