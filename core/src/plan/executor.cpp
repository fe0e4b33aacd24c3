#include "tenscope/detail/executor.hpp"

#include <fmt/format.h>

#include <atomic>
#include <chrono>

#include "dispatch.hpp"
#include "tenscope/detail/stream.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

std::atomic<uint64_t> next_weight_group = 1;

// Both are row-major, of one type, and `to` holds memory.
void transfer(const Tensor& from, const Tensor& to) {
  if (to.elements() == 0) return;
  if (from.device().is_cpu()) {
    Runtime::current(to.device()).queue().upload(address_of(to), address_of(from), to.bytes());
  } else if (to.device().is_cpu()) {
    Runtime::current(from.device()).queue().download(address_of(to), address_of(from), to.bytes());
  } else if (from.device() == to.device()) {
    Stream& stream = *Runtime::current(to.device()).queue().stream();
    stream.copy(address_of(to), address_of(from), to.bytes());
  } else {
    transfer(from.to(Device{}), to);
  }
}

// A GPU's kernels are chosen for the alignment that the allocator gives, which a view may lack.
bool is_aligned(const Tensor& tensor) {
  return tensor.device().is_cpu() || TensorAccess::offset_bytes(tensor) % kAlignmentBytes == 0;
}

RunTimes run_timed(Stream& stream, FunctionRef<void()> work) {
  std::chrono::nanoseconds enqueue{};
  const int64_t device_ns = stream.time_ns([&] {
    const auto start = std::chrono::steady_clock::now();
    work();
    enqueue = std::chrono::steady_clock::now() - start;
  });
  return {device_ns, enqueue.count()};
}

// Even after an error, nothing goes on using the caller's tensors.
void run_to_the_end(Stream* stream, RunTimes* times, FunctionRef<void()> work) {
  if (stream == nullptr) return work();
  try {
    if (times != nullptr) {
      *times = run_timed(*stream, work);
      return;
    }
    work();
  } catch (const DeviceLost&) {
    throw;
  } catch (...) {
    stream->wait();
    throw;
  }
  stream->wait();
}

void require_output(const Tensor& output, const TensorType& type, const Tensor& input) {
  if (output.shape() != type.shape || output.dtype() != type.dtype) {
    throw InvalidInput(fmt::format("the output is {} {}, but the model gives {} {}",
                                   to_string(output.dtype()), to_string(output.shape()),
                                   to_string(type.dtype), to_string(type.shape)));
  }
  if (storage_as<Memory>(output) == nullptr || !output.is_contiguous()) {
    throw InvalidInput("the output must be a contiguous tensor that holds memory");
  }
  const std::byte* in = address_of(input);
  const std::byte* out = address_of(output);
  if (input.device() == output.device() && in < out + output.bytes() && out < in + input.bytes()) {
    throw InvalidInput("the output overlaps the input");
  }
}

}  // namespace

// What one run needs for itself. It is kept for the next run, on whichever thread.
struct Executor::Caller {
  explicit Caller(const Executor& executor) : runtime(executor.backend_, executor.weight_group_) {}
  Runtime runtime;
  Workspace workspace;
  std::atomic<bool> busy = true;
};

// The model at one input shape. An eager model's plan is never run: it holds the packed weights,
// and gives a lower bound on the memory needed.
struct Executor::Program {
  Program(const Graph& graph, std::shared_ptr<const Backend> backend)
      : plan(graph, std::move(backend)) {}
  Plan plan;
  std::atomic<bool> loaded = false;
};

class Executor::Lease {
 public:
  explicit Lease(Executor& executor) : caller(take(executor)), binding_(caller.runtime) {}
  ~Lease() { caller.busy = false; }

  Caller& caller;

 private:
  static Caller& take(Executor& executor) {
    const std::lock_guard lock(executor.mutex_);
    for (const auto& caller : executor.callers_) {
      if (!caller->busy.exchange(true)) return *caller;
    }
    return *executor.callers_.emplace_back(std::make_unique<Caller>(executor));
  }

  Runtime::Binding binding_;
};

Executor::Executor(Forward forward, std::shared_ptr<const Backend> backend, bool eager)
    : forward_(std::move(forward)),
      backend_(std::move(backend)),
      eager_(eager),
      weight_group_(next_weight_group++) {
  if (!forward_) throw InvalidInput("the model has no forward function");
}

Executor::~Executor() = default;

TensorType Executor::output_type(const TensorType& input) {
  return program_for(input).plan.outputs()[0];
}

void Executor::require_room(const TensorType& input, int callers, int64_t extra_bytes) {
  const Plan& plan = program_for(input).plan;
  const Lease lease(*this);
  const std::lock_guard lock(load_mutex_);
  lease.caller.runtime.allocator().require_room(
      plan.unloaded_bytes(lease.caller.runtime) + callers * plan.arena_bytes() + extra_bytes,
      fmt::format("the plan for input {}", to_string(input.shape)));
}

void Executor::prepare(const TensorType& input) {
  Program& program = program_for(input);
  const Lease lease(*this);
  make_ready(program, lease.caller);
}

Tensor Executor::run(const Tensor& input, const Tensor& output, RunTimes* times) {
  if (!input.defined()) throw InvalidInput("the input is an undefined tensor");
  Program& program = program_for({input.dtype(), input.shape()});
  const TensorType& type = program.plan.outputs()[0];
  const Lease lease(*this);
  Runtime& runtime = lease.caller.runtime;
  make_ready(program, lease.caller);

  const Device device = backend_->device();
  Tensor source = input.to(device).contiguous();
  if (output.defined()) require_output(output, type, source);
  if (!is_aligned(source)) source = dense_copy(source, Where::current());
  const bool in_place = output.defined() && output.device() == device && is_aligned(output);
  const Tensor result = in_place ? output : runtime.allocate(type, row_major(type.shape.rank()));
  run_to_the_end(runtime.queue().stream(), times, [&] {
    if (eager_) {
      run_eagerly(lease.caller, source, result);
    } else {
      program.plan.run(runtime, lease.caller.workspace, {&source, 1}, {&result, 1});
    }
  });
  if (!output.defined()) return result.to(input.device());
  if (!in_place) {
    transfer(result, output);
    runtime.wait();
  }
  return output;
}

AllocatorStats Executor::allocator_stats() const {
  const std::lock_guard lock(mutex_);
  AllocatorStats total;
  for (const auto& caller : callers_) {
    const AllocatorStats stats = caller->runtime.allocator().stats();
    total.allocations += stats.allocations;
    total.live_bytes += stats.live_bytes;
    total.reserved_bytes += stats.reserved_bytes;
    total.peak_reserved_bytes += stats.peak_reserved_bytes;
  }
  return total;
}

Executor::Program& Executor::program_for(const TensorType& input) {
  const std::lock_guard lock(mutex_);
  for (const auto& program : programs_) {
    const TensorType& known = program->plan.inputs()[0];
    if (known.shape == input.shape && known.dtype == input.dtype) return *program;
  }
  Graph graph = capture({{"input", input}}, [&](Inputs inputs) {
    return std::vector<Graph::Output>{{"output", forward_(inputs[0])}};
  });
  if (!eager_) optimize(graph);
  return *programs_.emplace_back(std::make_unique<Program>(graph, backend_));
}

void Executor::make_ready(Program& program, Caller& caller) {
  Plan& plan = program.plan;
  if (!program.loaded) {
    const std::lock_guard lock(load_mutex_);
    const int64_t growth = std::max<int64_t>(plan.arena_bytes() - caller.workspace.arena_bytes, 0);
    if (!program.loaded) {
      caller.runtime.allocator().require_room(
          plan.unloaded_bytes(caller.runtime) + growth,
          fmt::format("the plan for input {}", to_string(plan.inputs()[0].shape)));
      plan.load(caller.runtime);
      program.loaded = true;
    }
  }
  if (!eager_) plan.reserve(caller.runtime, caller.workspace);
}

void Executor::run_eagerly(Caller& caller, const Tensor& input, const Tensor& output) const {
  const Runtime::Task task(caller.runtime, {.next_step = 0});
  const Tensor result = forward_(input).to(output.device());
  if (result.shape() != output.shape()) {
    throw InvalidInput(
        fmt::format("the model gave {} for one input, and {} for another of the same shape",
                    to_string(output.shape()), to_string(result.shape())));
  }
  transfer(result.to(output.dtype()).contiguous(), output);
}

}  // namespace tenscope::detail
