// The steps of a plan and the buffers between them.
#pragma once

#include "tenscope/detail/backend.hpp"
#include "tenscope/detail/graph.hpp"

namespace tenscope::detail {

struct Buffer {
  enum class Place : uint8_t { arena, input, output, constant, unused };
  Place place = Place::arena;
  /// The offset in the arena, or the index among the plan's inputs, outputs or constants.
  int64_t position = 0;
  int64_t bytes = 0;
  MemoryUse use = MemoryUse::activations;
  /// Of a constant, once the plan is loaded.
  std::byte* address = nullptr;
};

/// An address within a buffer; none if `buffer` is -1.
struct BufferRef {
  int buffer = -1;
  int64_t offset_bytes = 0;
};

struct Step {
  Kernel kernel;
  std::shared_ptr<const OpSite> site;
  /// Takes its place at load, if the kernel's fallback is taken.
  std::shared_ptr<const OpSite> fallback_site;
  ImportedNodePtr node;
  std::vector<BufferRef> inputs;
  std::vector<BufferRef> outputs;
  BufferRef scratch;
  BufferRef next_weights;
  /// The steps that make its inputs.
  std::vector<int> producers;
  /// The arena's buffers that this step is the first, and the last, to use.
  std::vector<int> born;
  std::vector<int> dying;
};

struct Schedule {
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
  /// Lazy until the plan is loaded, then memory.
  std::vector<Tensor> constants;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  int64_t arena_bytes = 0;
  /// Of all the constants.
  int64_t weight_bytes = 0;
  /// The most that any step has.
  size_t most_inputs = 0;
  size_t most_outputs = 0;
  /// Whether any kernel is `on_host`.
  bool uses_host = false;
};

/// Chooses a kernel for each op of the graph. Buffers in the arena have no position yet.
Schedule schedule_steps(const Graph& graph, const Backend& backend);

/// Lets results take over dying inputs, and gives each buffer its offset in the arena.
void place_buffers(Schedule& schedule);

}  // namespace tenscope::detail
