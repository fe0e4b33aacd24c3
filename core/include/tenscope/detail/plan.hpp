// A graph made ready to run: kernels chosen, weights packed, memory placed.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tenscope/detail/graph.hpp"
#include "tenscope/detail/runtime.hpp"

namespace tenscope::detail {

class Replays;
struct Schedule;

/// The memory in which one caller runs plans. It grows to fit the largest.
struct Workspace {
  std::shared_ptr<Memory> arena;
  int64_t arena_bytes = 0;
  /// The addresses of the step under way.
  std::vector<const void*> inputs;
  std::vector<void*> outputs;
  /// On a stream. The workspace must not outlive its runtime.
  std::shared_ptr<Replays> replays;
};

/// Fixed to one back end and one set of input shapes. Once loaded it does not change, so threads
/// can share it. Plans of one model share their packed weights.
class Plan {
 public:
  /// Reads no weights and takes no memory, whatever the sizes.
  Plan(const Graph& graph, std::shared_ptr<const Backend> backend);
  ~Plan();

  const std::vector<TensorType>& inputs() const;
  const std::vector<TensorType>& outputs() const;
  uint64_t serial() const { return serial_; }
  int64_t steps() const;
  int64_t arena_bytes() const;
  /// The weights that are not in memory yet.
  int64_t unloaded_bytes(const Runtime& runtime) const;

  /// Reads, folds and packs the weights.
  void load(Runtime& runtime);
  void reserve(Runtime& runtime, Workspace& workspace) const;

  /// Inputs and outputs must be row-major, on the plan's device, and of the types above. With a
  /// workspace that has been reserved, nothing is allocated. On a stream they must be aligned as
  /// the allocator's blocks are, and the caller waits for the stream.
  void run(Runtime& runtime, Workspace& workspace, std::span<std::byte* const> inputs,
           std::span<std::byte* const> outputs) const;

 private:
  std::shared_ptr<const Backend> backend_;
  std::unique_ptr<Schedule> schedule_;
  /// No other plan, past or future, has the same.
  uint64_t serial_;
};

}  // namespace tenscope::detail
