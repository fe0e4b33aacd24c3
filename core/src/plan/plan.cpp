#include "tenscope/detail/plan.hpp"

#include <algorithm>

#include "constant_storage.hpp"
#include "dispatch.hpp"
#include "plan/schedule.hpp"

namespace tenscope::detail {
namespace {

// The addresses of one run.
struct Addresses {
  const Schedule& schedule;
  std::byte* arena;
  Inputs inputs;
  Inputs outputs;

  std::byte* of(int id) const {
    const Buffer& buffer = schedule.buffers[id];
    switch (buffer.place) {
      case Buffer::Place::input:
        return address_of(inputs[buffer.position]);
      case Buffer::Place::output:
        return address_of(outputs[buffer.position]);
      case Buffer::Place::constant:
        return storage_as<Memory>(schedule.constants[buffer.position])->data();
      default:
        return arena + buffer.position;
    }
  }

  std::byte* of(BufferRef reference) const {
    return reference.buffer < 0 ? nullptr : of(reference.buffer) + reference.offset_bytes;
  }
};

}  // namespace

Plan::Plan(const Graph& graph, std::shared_ptr<const Backend> backend)
    : backend_(std::move(backend)),
      schedule_(std::make_unique<Schedule>(schedule_steps(graph, *backend_))) {
  place_buffers(*schedule_);
}

Plan::~Plan() = default;

const std::vector<TensorType>& Plan::inputs() const { return schedule_->inputs; }

const std::vector<TensorType>& Plan::outputs() const { return schedule_->outputs; }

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
  std::vector<Buffer> buffers;
  std::ranges::copy_if(schedule_->buffers, std::back_inserter(buffers), [](const Buffer& buffer) {
    return buffer.place == Buffer::Place::constant;
  });
  std::ranges::stable_sort(buffers, std::greater{}, &Buffer::bytes);
  for (const Buffer& buffer : buffers) {
    Tensor& constant = schedule_->constants[buffer.position];
    constant = materialize(constant, runtime, Keeper::caller);
  }
  runtime.allocator().trim();
}

void Plan::reserve(Runtime& runtime, Workspace& workspace) const {
  if (workspace.arena && workspace.arena_bytes >= arena_bytes()) return;
  workspace.arena.reset();
  workspace.arena = runtime.allocator().allocate_arena(arena_bytes());
  workspace.arena_bytes = arena_bytes();
}

void Plan::run(Runtime& runtime, Workspace& workspace, Inputs inputs, Inputs outputs) const {
  reserve(runtime, workspace);
  const Addresses address{*schedule_, workspace.arena->data(), inputs, outputs};
  const int32_t ledger = ledger_of(backend_->device());
  Recorder* recorder = active_recorder();
  for (const Step& step : schedule_->steps) {
    workspace.operands.clear();
    for (const BufferRef& input : step.inputs) workspace.operands.push_back(address.of(input));
    if (recorder != nullptr) {
      for (const int id : step.born) {
        const Buffer& buffer = schedule_->buffers[id];
        record_block_alive(*recorder, {address.of(id), buffer.bytes, buffer.use, step.site,
                                       MemoryBlock::Source::plan, ledger});
      }
    }
    dispatch(
        step.kernel,
        {runtime.queue(), workspace.operands, address.of(step.output), address.of(step.scratch)},
        recorder, step.site);
    if (recorder != nullptr) {
      for (const int id : step.dying) record_block_dead(*recorder, address.of(id), ledger);
    }
  }
}

}  // namespace tenscope::detail
