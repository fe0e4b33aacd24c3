// The state of one caller on one back end.
#pragma once

#include <memory>

#include "tenscope/detail/backend.hpp"

namespace tenscope::detail {

class StepSites;

/// One that no runtime has yet.
uint64_t new_weight_group();

/// Used by one thread at a time.
class Runtime {
 public:
  /// Runtimes of one `weight_group` on one device share the constants that they compute.
  explicit Runtime(std::shared_ptr<const Backend> backend, uint64_t weight_group = 0);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  /// The runtime that this thread's ops on `device` use: the innermost bound one, or a default.
  static Runtime& current(Device device);

  /// Whether this thread's ops on `device` are the steps of an eager model.
  static bool is_running_eagerly(Device device);

  /// Makes a runtime current on this thread.
  class Binding {
   public:
    explicit Binding(Runtime& runtime);
    Binding(const Binding&) = delete;
    Binding& operator=(const Binding&) = delete;
    ~Binding();

   private:
    friend class Runtime;
    Runtime& runtime_;
    Binding* outer_;
  };

  /// What eager ops are being run for.
  struct Purpose {
    MemoryUse use = MemoryUse::activations;
    /// The number of the next step in a model's run, or -1 outside one. Within a run no user sees
    /// the results, so they stay in the layout that their kernel prefers.
    int32_t next_step = -1;
  };

  /// Binds a runtime and sets its purpose for a while.
  class Task {
   public:
    Task(Runtime& runtime, Purpose purpose);
    ~Task();

   private:
    Binding binding_;
    Runtime& runtime_;
    Purpose outer_;
  };

  const Backend& backend() const { return *backend_; }
  Queue& queue() const { return *queue_; }
  Allocator& allocator() const { return *allocator_; }
  uint64_t weight_group() const { return weight_group_; }
  StepSites& sites() const { return *sites_; }
  Purpose& purpose() { return purpose_; }
  /// For `StepEnd`. It is empty outside a `Task`.
  std::shared_ptr<Recorder>& spare_hold() { return spare_hold_; }
  /// Returns when the work handed to the queue is done.
  void wait();

  /// An uninitialised tensor on this runtime's device.
  Tensor allocate(const TensorType& type, const Order& order, const OpSite* origin = nullptr);

 private:
  static Runtime* bound(Device device);

  std::shared_ptr<const Backend> backend_;
  std::shared_ptr<Allocator> allocator_;
  std::unique_ptr<Queue> queue_;
  std::unique_ptr<StepSites> sites_;
  uint64_t weight_group_;
  Purpose purpose_;
  std::shared_ptr<Recorder> spare_hold_;
};

/// Runs work on the host that is no op, such as decoding a photo, and reports it as a step.
/// `describe` is called afterwards, and only while something is recorded.
void run_host_step(FunctionRef<void()> work, FunctionRef<std::shared_ptr<const OpSite>()> describe);

}  // namespace tenscope::detail
