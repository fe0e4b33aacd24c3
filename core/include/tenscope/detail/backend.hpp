// What a back end supplies: a kernel for each op, a queue to run kernels on, and memory.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tenscope/context.hpp"
#include "tenscope/detail/allocator.hpp"
#include "tenscope/detail/function_ref.hpp"
#include "tenscope/detail/op.hpp"

namespace tenscope {
struct Ceilings;
}

namespace tenscope::detail {

struct Graph;
struct GraphNode;
class Rewriter;
class Stream;

/// Where one caller's kernels run, in order: a thread pool or a GPU stream.
class Queue {
 public:
  virtual ~Queue() = default;
  /// Copy between the host and the queue's device, after all earlier work, and wait for it.
  virtual void upload(void* device, const void* host, int64_t bytes) = 0;
  virtual void download(void* host, const void* device, int64_t bytes) = 0;
  /// Null if a kernel has finished when its call returns.
  virtual Stream* stream() { return nullptr; }

  /// For work on the host. Calls `body(task, worker)` for each task, and returns when all are done.
  /// `worker` is below both `tasks` and `workers()`, and no two calls with the same one overlap.
  virtual void parallel_for(int64_t tasks, FunctionRef<void(int64_t, int)> body) {
    for (int64_t task = 0; task < tasks; ++task) body(task, 0);
  }
  virtual int workers() const { return 1; }
};

/// The addresses of one call of a kernel. Shapes and strides were fixed when it was made.
struct Launch {
  Queue& queue;
  /// Null for an operand that is left out.
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
  void* scratch;
  /// In a plan, the start of the next weights that a step reads. It is only for prefetching.
  const void* next_weights = nullptr;
  /// Of the whole plan, which tells how far from the core a step finds its own.
  int64_t weight_bytes = 0;

  template <class T = float>
  const T* input(size_t index) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <class T = float>
  T* output(size_t index = 0) const {
    return static_cast<T*>(outputs[index]);
  }
};

/// An op made ready for one set of shapes.
struct Kernel {
  /// Never allocates. Not called when all results are empty.
  std::function<void(const Launch&)> run;
  /// The results of this rank are dense in this order, and any others are row-major.
  Order order;
  int64_t scratch_bytes = 0;
  /// The arithmetic really done, if it is not the op's cost.
  std::optional<int64_t> executed_flops;
  /// An input whose memory the first result may take, if both are laid out alike.
  std::optional<int> may_overwrite;
  /// What it computes in, if that is not the first result's type.
  std::optional<Precision> precision;
  /// The algorithm's name, which reports show.
  std::string_view name;
  /// As in `OpStats`.
  std::optional<int64_t> tuned_flops;
  /// Whether it waits for a stream and computes on the host, so that no recording can hold it.
  bool on_host = false;

  /// Of an algorithm that does not suit all weights, whose values are unknown until they are
  /// loaded. For the others `run` does the op's own arithmetic, and reports show this name.
  struct Fallback {
    size_t weight_input;
    std::function<bool(const void* weights)> is_taken;
    std::string_view name;
  };
  std::optional<Fallback> fallback;
};

/// An op's operands while a back end chooses its kernel. The back end may replace any of them by a
/// view or by an op's result, such as a copy in another layout or packed weights. Such an op runs
/// once at load if its input is a constant, and is a step of its own if not.
struct Operands {
  std::vector<Tensor> inputs;
  /// A back end that computes in a narrower type changes these to it.
  ResultTypes results;
  Where where;

  const TensorType& output() const { return results.front(); }

  /// Makes the input, if there is one, dense in `order` and of type `dtype`.
  void require(size_t index, const Order& order, DType dtype = DType::f32);
  void require_row_major(size_t index, DType dtype = DType::f32);
  void transform(size_t index, OpPtr op);
};

/// A step of the optimiser. See rewriter.hpp.
using RewriteRule = std::function<Tensor(Rewriter&, const GraphNode&)>;

/// What a back end has done so far to choose kernels by timing them.
struct TuningRecord {
  double ms = 0;
  /// The name of the file that keeps the choices, if any were read or written.
  std::string file;
};

/// The name of a kernel, by a description of its step.
using KernelChoices = std::map<std::string, std::string>;

/// Where a back end finds the kernels that timing chose, and keeps new choices.
struct ChoiceStore {
  std::string file_name;
  KernelChoices choices = {};
  std::vector<std::string> warnings = {};
  /// Throws `InvalidInput` if it cannot write.
  std::function<void(const KernelChoices& added)> save = {};
};

/// A device with a precision, a kernel set and a thread count. Immutable, and shared by threads.
class Backend {
 public:
  virtual ~Backend() = default;

  /// The options it was made with, defaults resolved and names in their usual spelling.
  virtual const ContextOptions& options() const = 0;
  virtual Device device() const = 0;
  /// Its own fusions, which the optimiser applies in turn after those that all share.
  virtual std::vector<RewriteRule> rules() const { return {}; }
  /// Throws `Unavailable` if there is no kernel for the op or its types.
  virtual Kernel make_kernel(const Op& op, Operands& operands) const = 0;
  virtual std::unique_ptr<Queue> make_queue() const = 0;
  virtual std::unique_ptr<MemorySource> make_memory() const = 0;
  /// The most that the device can do at this precision and thread count, timed now.
  virtual Ceilings measure_ceilings() const = 0;
  /// What makes this back end's figures misleading on this machine.
  virtual std::vector<std::string> warnings() const = 0;
  /// Lets it time its kernels in the whole graph, before that is planned.
  virtual void tune(const Graph& /*graph*/) const {}
  virtual TuningRecord tuning() const { return {}; }
};

/// Core knows no back end. The kernels module gives it this function before `main` starts.
using BackendFactory = std::shared_ptr<const Backend> (*)(const ContextOptions&);
void set_backend_factory(BackendFactory factory);

}  // namespace tenscope::detail
