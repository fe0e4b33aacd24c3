// Runs a model's code on one back end, eagerly or through plans, for any number of callers.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "tenscope/detail/function_ref.hpp"
#include "tenscope/detail/optimize.hpp"
#include "tenscope/detail/plan.hpp"
#include "tenscope/detail/stage.hpp"

namespace tenscope::detail {

struct Program;
class Programs;
class LaterPrograms;

/// Where the time of a run on a GPU went.
struct RunTimes {
  /// Between two timestamps on the device, copies to and from the host left out.
  int64_t device_ns = 0;
  /// What the host took to hand the work in.
  int64_t enqueue_ns = 0;
};

/// What it has taken so far to plan and load the stages after the first.
struct LaterPlanning {
  int64_t plans = 0;
  double ms = 0;
};

class Executor {
 public:
  /// One for each of the model's inputs, or of its outputs.
  using Types = std::vector<TensorType>;

  /// `pass` is as `optimize` takes it. Only the first stage gets it, and only that is tuned.
  Executor(Staging staging, std::shared_ptr<const Backend> backend, bool eager,
           GraphPass pass = {});
  Executor(Forward forward, std::shared_ptr<const Backend> backend, bool eager, GraphPass pass = {})
      : Executor(in_one_stage(std::move(forward)), std::move(backend), eager, std::move(pass)) {}
  ~Executor();

  const std::shared_ptr<const Backend>& backend() const { return backend_; }
  /// Unset if the model has several stages, and so only a run can tell.
  std::optional<Types> known_output_types(const Types& inputs);
  /// The same, or throws `InvalidInput`.
  Types output_types(const Types& inputs);

  /// The layers that have 8-bit weights but compute in float.
  std::vector<std::string> float_fallbacks(const Types& inputs);

  /// Throws `OutOfMemory` unless the weights, `callers` sets of activations and `extra_bytes` fit.
  /// It takes no memory itself.
  void require_room(const Types& inputs, int callers, int64_t extra_bytes);
  /// Afterwards `callers` runs at once, each on any of `alternatives`, allocate nothing. The model
  /// must take the first of them; the others are left out if it does not.
  void prepare(std::span<const Types> alternatives, int callers);
  /// Writes into `outputs`. One that is undefined becomes a new tensor on the first input's device.
  /// `times` is filled in only on a GPU.
  void run(Inputs inputs, std::span<Tensor> outputs, RunTimes* times = nullptr);

  /// The sum over all callers' allocators.
  AllocatorStats allocator_stats() const;

  LaterPlanning later_planning() const;

  /// Called between two stages. What it throws ends the run.
  std::function<void()> between_stages;
  /// Is given the loading of a later stage's weights, which it must call.
  std::function<void(FunctionRef<void()>)> around_later_load;

  /// Whether its model has been captured as part of another.
  std::atomic<bool> is_nested = false;

 private:
  struct Caller;
  class Lease;

  std::shared_ptr<Program> make_program(FunctionRef<Stage()> make_stage, const Types& inputs,
                                        const GraphPass& pass, bool may_tune) const;
  void load(Program& program, Caller& caller);
  void run_stages(std::shared_ptr<Program> program, Caller& caller, Inputs inputs,
                  std::span<Tensor> outputs);
  /// New outputs are on the device `home`.
  void run_stage(Program& program, Caller& caller, Inputs inputs, std::span<Tensor> outputs,
                 Device home, RunTimes* times);
  static void run_eagerly(const Forward& forward, Caller& caller, Inputs outputs);

  Staging staging_;
  std::shared_ptr<const Backend> backend_;
  bool eager_;
  GraphPass pass_;
  /// Its own, so that its load time and memory never depend on what another executor holds.
  uint64_t weight_group_;
  std::unique_ptr<Programs> programs_;
  std::unique_ptr<LaterPrograms> later_programs_;

  mutable std::mutex callers_mutex_;
  std::vector<std::unique_ptr<Caller>> callers_;
  /// Held while weights load, so that plans share them instead of each packing its own.
  std::mutex load_mutex_;
};

}  // namespace tenscope::detail
