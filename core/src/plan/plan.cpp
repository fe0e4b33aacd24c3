#include "tenscope/detail/plan.hpp"

#include <algorithm>
#include <atomic>

#include "constant_storage.hpp"
#include "dispatch.hpp"
#include "plan/replays.hpp"
#include "plan/schedule.hpp"
#include "tenscope/detail/operand_log.hpp"

namespace tenscope::detail {
namespace {

// The addresses of one run.
struct Addresses {
  const Schedule& schedule;
  std::byte* arena;
  std::span<std::byte* const> inputs;
  std::span<std::byte* const> outputs;

  std::byte* of(int id) const {
    const Buffer& buffer = schedule.buffers[id];
    switch (buffer.place) {
      case Buffer::Place::input:
        return inputs[buffer.position];
      case Buffer::Place::output:
        return outputs[buffer.position];
      case Buffer::Place::constant:
        return buffer.address;
      case Buffer::Place::arena:
      case Buffer::Place::unused:
        break;
    }
    return arena + buffer.position;
  }

  std::byte* of(BufferRef reference) const {
    return reference.buffer < 0 ? nullptr : of(reference.buffer) + reference.offset_bytes;
  }
};

// Calls `run` for each step, and tells the recorder, if there is one, what lives during it. Blocks
// are born and die at the end of a step, which `run` returns, to spare reading the clock for each.
template <class Run>
void for_each_step(const Addresses& address, Recorder* recorder, int32_t ledger, Run run) {
  const std::vector<Step>& steps = address.schedule.steps;
  if (recorder == nullptr) {
    std::ranges::for_each(steps, run);
    return;
  }
  int64_t at_ns = now_ns(*recorder);
  const auto bury = [&](const Step& step) {
    for (const int id : step.dying) record_block_dead(*recorder, address.of(id), ledger, at_ns);
  };
  for (auto step = steps.begin(); step != steps.end(); ++step) {
    try {
      for (const int id : step->born) {
        const Buffer& buffer = address.schedule.buffers[id];
        record_block_alive(*recorder,
                           {address.of(id), buffer.bytes, buffer.use, step->site.get(),
                            MemoryBlock::Source::plan, ledger},
                           at_ns);
      }
      at_ns = run(*step);
    } catch (...) {
      // All that is alive dies with the run. The recorder ignores what was not born yet.
      std::for_each(step, steps.end(), bury);
      throw;
    }
    bury(*step);
  }
}

void log_edges(const Schedule& schedule, OperandLog& log) {
  for (const Step& step : schedule.steps) {
    std::vector<const OpSite*> producers;
    producers.reserve(step.producers.size());
    for (const int index : step.producers) producers.push_back(schedule.steps[index].site.get());
    log.add_edges(*step.site, std::move(producers));
  }
}

std::atomic<uint64_t> next_serial = 0;

}  // namespace

Plan::Plan(const Graph& graph, std::shared_ptr<const Backend> backend)
    : backend_(std::move(backend)),
      schedule_(std::make_unique<Schedule>(schedule_steps(graph, *backend_))),
      serial_(next_serial++) {
  place_buffers(*schedule_);
}

Plan::~Plan() = default;

const std::vector<TensorType>& Plan::inputs() const { return schedule_->inputs; }

const std::vector<TensorType>& Plan::outputs() const { return schedule_->outputs; }

int64_t Plan::steps() const { return std::ssize(schedule_->steps); }

int64_t Plan::arena_bytes() const { return schedule_->arena_bytes; }

int64_t Plan::unloaded_bytes(const Runtime& runtime) const {
  int64_t bytes = 0;
  for (const Tensor& constant : schedule_->constants) {
    if (!is_in_memory(constant, runtime)) bytes += describe_constant(constant).bytes;
  }
  return bytes;
}

void Plan::load(Runtime& runtime) {
  // With the largest first, the unpacked copies come and go while there is still room for them
  // below the final total, and smaller weights reuse their memory.
  std::vector<Buffer*> buffers;
  for (Buffer& buffer : schedule_->buffers) {
    if (buffer.place == Buffer::Place::constant) buffers.push_back(&buffer);
  }
  std::ranges::stable_sort(buffers, std::greater{}, &Buffer::bytes);
  for (Buffer* buffer : buffers) {
    Tensor& constant = schedule_->constants[buffer->position];
    constant = materialize(constant, runtime, Keeper::caller);
    buffer->address = storage_as<Memory>(constant)->data();
  }
  for (Step& step : schedule_->steps) {
    const auto& fallback = step.kernel.fallback;
    if (fallback &&
        fallback->is_taken(Addresses{*schedule_}.of(step.inputs[fallback->weight_input]))) {
      step.site = step.fallback_site;
    }
  }
  runtime.allocator().trim();
}

void Plan::reserve(Runtime& runtime, Workspace& workspace) const {
  workspace.inputs.reserve(schedule_->most_inputs);
  workspace.outputs.reserve(schedule_->most_outputs);
  if (workspace.arena && workspace.arena_bytes >= arena_bytes()) return;
  workspace.arena.reset();
  workspace.arena = runtime.allocator().allocate_arena(arena_bytes());
  workspace.arena_bytes = arena_bytes();
}

void Plan::run(Runtime& runtime, Workspace& workspace, std::span<std::byte* const> inputs,
               std::span<std::byte* const> outputs) const {
  reserve(runtime, workspace);
  const Addresses address{*schedule_, workspace.arena->data(), inputs, outputs};
  const int32_t ledger = ledger_of(backend_->device());
  Recorder* recorder = active_recorder();
  if (OperandLog* log = recorder != nullptr ? OperandLog::current() : nullptr)
    log_edges(*schedule_, *log);
  const auto run_step = [&](const Step& step) {
    workspace.inputs.clear();
    workspace.outputs.clear();
    for (const BufferRef& input : step.inputs) workspace.inputs.push_back(address.of(input));
    for (const BufferRef& output : step.outputs) workspace.outputs.push_back(address.of(output));
    try {
      return dispatch(
          step.kernel,
          {runtime.queue(), workspace.inputs, workspace.outputs, address.of(step.scratch),
           address.of(step.next_weights), schedule_->weight_bytes},
          recorder, step.site.get());
    } catch (const Error&) {
      rethrow_at(step.node.get());
    }
  };

  if (Stream* stream = runtime.queue().stream(); stream != nullptr && !schedule_->uses_host) {
    if (!workspace.replays) workspace.replays = std::make_shared<Replays>();
    const auto run_steps = [&] { std::ranges::for_each(schedule_->steps, run_step); };
    if (Replay* replay = workspace.replays->find({serial_, address.arena, inputs, outputs},
                                                 recorder != nullptr, *stream, run_steps)) {
      replay->launch(recorder);
      return for_each_step(address, recorder, ledger, [&](const Step&) {
        return recorder != nullptr ? now_ns(*recorder) : 0;
      });
    }
  }
  for_each_step(address, recorder, ledger, run_step);
}

}  // namespace tenscope::detail
