// Runs a model's code on one back end, eagerly or through plans, for any number of callers.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "tenscope/detail/plan.hpp"

namespace tenscope::detail {

/// Where the time of a run on a GPU went.
struct RunTimes {
  /// Between two timestamps on the device, copies to and from the host left out.
  int64_t device_ns = 0;
  /// What the host took to hand the work in.
  int64_t enqueue_ns = 0;
};

class Executor {
 public:
  using Forward = std::function<Tensor(const Tensor&)>;

  Executor(Forward forward, std::shared_ptr<const Backend> backend, bool eager);
  ~Executor();

  const std::shared_ptr<const Backend>& backend() const { return backend_; }
  TensorType output_type(const TensorType& input);

  /// Throws `OutOfMemory` unless the weights, `callers` sets of activations and `extra_bytes` fit.
  /// It takes no memory itself.
  void require_room(const TensorType& input, int callers, int64_t extra_bytes);
  void prepare(const TensorType& input);
  /// Writes into `output`, or into a new tensor on the input's device if that is undefined.
  /// `times` is filled in only on a GPU.
  Tensor run(const Tensor& input, const Tensor& output, RunTimes* times = nullptr);

  /// The sum over all callers' allocators.
  AllocatorStats allocator_stats() const;

 private:
  struct Caller;
  struct Program;
  class Lease;

  Program& program_for(const TensorType& input);
  void make_ready(Program& program, Caller& caller);
  void run_eagerly(Caller& caller, const Tensor& input, const Tensor& output) const;

  Forward forward_;
  std::shared_ptr<const Backend> backend_;
  bool eager_;
  /// Its own, so that its load time and memory never depend on what another executor holds.
  uint64_t weight_group_;

  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<Program>> programs_;
  std::vector<std::unique_ptr<Caller>> callers_;
  /// Held while weights load, so that plans share them instead of each packing its own.
  std::mutex load_mutex_;
};

}  // namespace tenscope::detail
