#include "tenscope/detail/executor.hpp"

#include <fmt/format.h>

#include <atomic>
#include <chrono>
#include <list>

#include "dispatch.hpp"
#include "plan/later_programs.hpp"
#include "tenscope/detail/optimize.hpp"
#include "tenscope/detail/stream.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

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

void require_output(const Tensor& output, const TensorType& type) {
  if (type_of(output) != type) {
    throw InvalidInput(fmt::format("the output is {} {}, but the model gives {} {}",
                                   to_string(output.dtype()), to_string(output.shape()),
                                   to_string(type.dtype), to_string(type.shape)));
  }
  const auto* memory = storage_as<Memory>(output);
  if (memory == nullptr || !output.is_contiguous()) {
    throw InvalidInput("the output must be a contiguous tensor that holds memory");
  }
  if (!memory->writable()) throw InvalidInput("the output wraps const memory");
}

// The memory of an input or an output.
struct Extent {
  int32_t device;
  uintptr_t begin;
  uintptr_t end;
  bool is_output;
  friend auto operator<=>(const Extent&, const Extent&) = default;
};

void add_extent(std::vector<Extent>& extents, const Tensor& tensor, bool is_output) {
  const auto begin = reinterpret_cast<uintptr_t>(address_of(tensor));
  if (const int64_t bytes = tensor.bytes(); bytes > 0) {
    extents.push_back({ledger_of(tensor.device()), begin, begin + bytes, is_output});
  }
}

void require_no_overlap(std::vector<Extent>& extents) {
  std::ranges::sort(extents);
  uintptr_t inputs_end = 0;
  uintptr_t outputs_end = 0;
  for (size_t i = 0; i < extents.size(); ++i) {
    const Extent& extent = extents[i];
    if (i > 0 && extent.device != extents[i - 1].device) inputs_end = outputs_end = 0;
    if (extent.begin < (extent.is_output ? inputs_end : outputs_end)) {
      throw InvalidInput("the output overlaps the input");
    }
    if (extent.is_output && extent.begin < outputs_end) throw InvalidInput("two outputs overlap");
    uintptr_t& end = extent.is_output ? outputs_end : inputs_end;
    end = std::max(end, extent.end);
  }
}

Device home_of(Inputs inputs) { return inputs.empty() ? Device{} : inputs[0].device(); }

std::string describe(const Plan& plan) {
  std::vector<std::string> shapes;
  for (const TensorType& input : plan.inputs()) shapes.push_back(to_string(input.shape));
  return fmt::format("the plan for input {}", fmt::join(shapes, ", "));
}

// A model's own code may refuse a shape with any exception.
std::shared_ptr<Program> program_if_taken(Programs& programs, const Executor::Types& inputs) {
  try {
    return programs.for_types(inputs, Programs::Tune::no);
  } catch (const OutOfMemory&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception&) {
    return nullptr;
  }
}

}  // namespace

// What one run needs for itself. It is kept for the next run, on whichever thread.
struct Executor::Caller {
  explicit Caller(const Executor& executor) : runtime(executor.backend_, executor.weight_group_) {}
  Runtime runtime;
  Workspace workspace;

  void reserve(const Plan& plan) {
    sources.reserve(plan.inputs().size());
    input_addresses.reserve(plan.inputs().size());
    output_addresses.reserve(plan.outputs().size());
    staged.reserve(plan.outputs().size());
    for (auto* list : {&extents, &sorted_extents, &checked_extents})
      list->reserve(plan.inputs().size() + plan.outputs().size());
  }

  void clear() {
    sources.clear();
    staged.clear();
    input_addresses.clear();
    output_addresses.clear();
    extents.clear();
  }

  // A service passes the same memory again and again, which then needs no sorting.
  void check_extents() {
    if (extents == checked_extents) return;
    checked_extents.clear();
    sorted_extents = extents;
    require_no_overlap(sorted_extents);
    checked_extents = extents;
  }

  /// The inputs of the run under way, as the device wants them.
  std::vector<Tensor> sources;
  /// By their index, the outputs that can't be written in place.
  std::vector<std::pair<size_t, Tensor>> staged;
  std::vector<std::byte*> input_addresses, output_addresses;
  std::vector<Extent> extents, sorted_extents, checked_extents;
  std::atomic<bool> busy = true;
};

class Executor::Lease {
 public:
  explicit Lease(Executor& executor) : caller(take(executor)) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    caller.clear();
    caller.busy = false;
  }

  Caller& caller;

 private:
  static Caller& take(Executor& executor) {
    const std::lock_guard lock(executor.callers_mutex_);
    for (const auto& caller : executor.callers_) {
      if (!caller->busy.exchange(true)) return *caller;
    }
    return *executor.callers_.emplace_back(std::make_unique<Caller>(executor));
  }
};

Staging in_one_stage(Forward forward) {
  if (!forward) throw InvalidInput("the model has no forward function");
  // Stages share the one function, which may have a state.
  return [shared = std::make_shared<Forward>(std::move(forward))](const Executor::Types&) {
    return Stage{[shared](Inputs inputs) { return (*shared)(inputs); }};
  };
}

Executor::Executor(Staging staging, std::shared_ptr<const Backend> backend, bool eager,
                   GraphPass pass)
    : staging_(std::move(staging)),
      backend_(std::move(backend)),
      eager_(eager),
      pass_(std::move(pass)),
      weight_group_(new_weight_group()),
      programs_(std::make_unique<Programs>([this](const Types& inputs, Programs::Tune tune) {
        return make_program([&] { return staging_(inputs); }, inputs, pass_,
                            tune == Programs::Tune::yes);
      })),
      later_programs_(std::make_unique<LaterPrograms>()) {}

Executor::~Executor() = default;

std::optional<Executor::Types> Executor::known_output_types(const Types& inputs) {
  const std::shared_ptr<Program> program = programs_->for_types(inputs);
  return program->stage.next ? std::nullopt : std::optional(program->plan.outputs());
}

Executor::Types Executor::output_types(const Types& inputs) {
  if (std::optional<Types> types = known_output_types(inputs)) return std::move(*types);
  throw InvalidInput(
      "only a run can tell the sizes of this model's outputs, since its plan depends on the values "
      "of its inputs");
}

LaterPlanning Executor::later_planning() const { return later_programs_->planning(); }

std::vector<std::string> Executor::float_fallbacks(const Types& inputs) {
  return programs_->for_types(inputs)->fallbacks;
}

void Executor::require_room(const Types& inputs, int callers, int64_t extra_bytes) {
  const std::shared_ptr<Program> program = programs_->for_types(inputs);
  const Plan& plan = program->plan;
  const Lease lease(*this);
  const Runtime& runtime = lease.caller.runtime;
  const std::lock_guard lock(load_mutex_);
  runtime.allocator().require_room(
      plan.unloaded_bytes(runtime) + callers * plan.arena_bytes() + extra_bytes, describe(plan));
}

void Executor::prepare(std::span<const Types> alternatives, int callers) {
  std::vector<std::shared_ptr<Program>> programs;
  programs.push_back(programs_->for_types(alternatives.front()));
  for (const Types& inputs : alternatives.subspan(1)) {
    if (auto program = program_if_taken(*programs_, inputs)) programs.push_back(std::move(program));
  }
  // With the largest arena first, each caller's is allocated once.
  std::ranges::stable_sort(programs, std::greater{},
                           [](const auto& program) { return program->plan.arena_bytes(); });
  const Plan& largest = programs.front()->plan;
  if (callers > 1) {
    const int64_t held_bytes =
        std::min(allocator_stats().reserved_bytes, callers * largest.arena_bytes());
    require_room(largest.inputs(), callers, -held_bytes);
  }

  std::list<Lease> leases;
  while (std::ssize(leases) < callers) {
    Caller& caller = leases.emplace_back(*this).caller;
    const Runtime::Binding binding(caller.runtime);
    caller.reserve(largest);
    for (const auto& program : programs) {
      load(*program, caller);
      if (!eager_) program->plan.reserve(caller.runtime, caller.workspace);
    }
  }
  for (const auto& program : programs) programs_->pin(program);
}

void Executor::run(Inputs inputs, std::span<Tensor> outputs, RunTimes* times) {
  if (!std::ranges::all_of(inputs, &Tensor::defined)) {
    throw InvalidInput("the input is an undefined tensor");
  }
  const std::shared_ptr<Program> program = programs_->for_tensors(inputs);
  const Lease lease(*this);
  const Runtime::Binding binding(lease.caller.runtime);
  if (!program->stage.next) {
    return run_stage(*program, lease.caller, inputs, outputs, home_of(inputs), times);
  }
  // The device waits for the host between stages, so only the host's clock has the whole time.
  const auto start = std::chrono::steady_clock::now();
  run_stages(program, lease.caller, inputs, outputs);
  const std::chrono::nanoseconds time = std::chrono::steady_clock::now() - start;
  if (times != nullptr) *times = {time.count(), time.count()};
}

void Executor::run_stages(std::shared_ptr<Program> program, Caller& caller, Inputs inputs,
                          std::span<Tensor> outputs) {
  static std::atomic<int64_t> next_seed = 0;
  std::vector<Tensor> values(inputs.begin(), inputs.end());
  while (program->stage.next) {
    const Stage& stage = program->stage;
    std::vector<Tensor> results(program->plan.outputs().size());
    run_stage(*program, caller, values, results, backend_->device(), nullptr);
    caller.clear();
    if (between_stages) between_stages();

    std::vector<Tensor> deciding;
    for (const Tensor& result : std::span(results).first(stage.deciding)) {
      deciding.push_back(result.to(Device{}));
    }
    results.erase(results.begin(), results.begin() + std::ssize(deciding));
    for (const size_t index : stage.passed_on) results.push_back(values[index]);
    results.emplace_back(Tensor::empty({}, DType::i64)).data<int64_t>()[0] = next_seed++;
    values = std::move(results);
    program = later_programs_->after(*program, deciding, [&] {
      Types types;
      for (const Tensor& value : values) types.push_back(type_of(value));
      auto made = make_program([&] { return stage.next(deciding); }, types, {}, false);
      made->new_bytes = made->plan.unloaded_bytes(caller.runtime);
      const auto load_it = [&] { load(*made, caller); };
      around_later_load ? around_later_load(load_it) : load_it();
      return made;
    });
  }
  run_stage(*program, caller, values, outputs, home_of(inputs), nullptr);
}

void Executor::run_stage(Program& program, Caller& caller, Inputs inputs, std::span<Tensor> outputs,
                         Device home, RunTimes* times) {
  const Types& types = program.plan.outputs();
  if (types.size() != outputs.size()) {
    throw InvalidInput(
        fmt::format("the model has {} outputs, not {}", types.size(), outputs.size()));
  }
  Runtime& runtime = caller.runtime;
  load(program, caller);
  if (!eager_) program.plan.reserve(runtime, caller.workspace);
  caller.reserve(program.plan);

  const Device device = backend_->device();
  for (const Tensor& input : inputs) {
    Tensor& source = caller.sources.emplace_back(input.to(device).contiguous());
    add_extent(caller.extents, source, false);
    if (!is_aligned(source)) source = dense_copy(source, Where::current());
    caller.input_addresses.push_back(address_of(source));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor* result = &outputs[i];
    if (result->defined()) {
      require_output(*result, types[i]);
      add_extent(caller.extents, *result, true);
    }
    if (!result->defined() || result->device() != device || !is_aligned(*result)) {
      Tensor staged = runtime.allocate(types[i], row_major(types[i].shape.rank()));
      result = &caller.staged.emplace_back(i, std::move(staged)).second;
    }
    caller.output_addresses.push_back(address_of(*result));
  }
  caller.check_extents();
  run_to_the_end(runtime.queue().stream(), times, [&] {
    if (eager_) return run_eagerly(program.stage.forward, caller, outputs);
    program.plan.run(runtime, caller.workspace, caller.input_addresses, caller.output_addresses);
  });
  for (const auto& [i, staged] : caller.staged) {
    if (outputs[i].defined()) {
      transfer(staged, outputs[i]);
      runtime.wait();
    } else {
      outputs[i] = staged.to(home);
    }
  }
}

AllocatorStats Executor::allocator_stats() const {
  const std::lock_guard lock(callers_mutex_);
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

std::shared_ptr<Program> Executor::make_program(FunctionRef<Stage()> make_stage,
                                                const Types& inputs, const GraphPass& pass,
                                                bool may_tune) const {
  // What the model's code computes on the way, such as a folded constant, keeps to its threads too.
  std::optional<Runtime> runtime;
  std::optional<Runtime::Binding> binding;
  if (backend_->device().is_cpu()) binding.emplace(runtime.emplace(backend_));
  Stage stage = make_stage();
  Graph graph = capture(inputs, stage.forward);
  if (!eager_) graph = optimize(std::move(graph), *backend_, pass);
  if (!eager_) stage.forward = {};  // it may hold a graph
  if (may_tune) backend_->tune(graph);
  return std::make_shared<Program>(std::move(stage), graph, backend_);
}

void Executor::load(Program& program, Caller& caller) {
  if (program.loaded) return;
  const std::lock_guard lock(load_mutex_);
  if (program.loaded) return;
  Plan& plan = program.plan;
  const int64_t growth = std::max<int64_t>(plan.arena_bytes() - caller.workspace.arena_bytes, 0);
  caller.runtime.allocator().require_room(plan.unloaded_bytes(caller.runtime) + growth,
                                          describe(plan));
  plan.load(caller.runtime);
  program.loaded = true;
}

void Executor::run_eagerly(const Forward& forward, Caller& caller, Inputs outputs) {
  const Runtime::Task task(caller.runtime, {.next_step = 0});
  const std::vector<Tensor> values = forward(caller.sources);
  auto staged = caller.staged.begin();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const bool is_staged = staged != caller.staged.end() && staged->first == i;
    const Tensor& output = is_staged ? (staged++)->second : outputs[i];
    const Tensor value = values.at(i).to(output.device());
    if (value.shape() != output.shape()) {
      throw InvalidInput(
          fmt::format("the model gave {} for one input, and {} for another of the same shape",
                      to_string(output.shape()), to_string(value.shape())));
    }
    transfer(value.to(output.dtype()).contiguous(), output);
  }
}

}  // namespace tenscope::detail
