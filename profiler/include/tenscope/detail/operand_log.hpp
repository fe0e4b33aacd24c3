// The memory that each step of one run touches, from which the roofline learns what is in cache,
// and the steps that feed it.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "tenscope/detail/recording.hpp"

namespace tenscope::detail {

struct Snapshot;

struct ByteRange {
  const void* address = nullptr;
  int64_t bytes = 0;
};

class OperandLog {
 public:
  /// The log that dispatch adds this thread's recorded steps to, or null.
  static OperandLog* current() noexcept;

  class Binding {
   public:
    explicit Binding(OperandLog* log) noexcept;
    Binding(const Binding&) = delete;
    Binding& operator=(const Binding&) = delete;
    ~Binding();

   private:
    OperandLog* previous_;
  };

  /// The addresses go with the site's `operand_bytes`. Scratch memory is no operand, but takes room
  /// in the caches.
  void add_step(const OpSite& site, std::span<const void* const> inputs,
                std::span<void* const> outputs, ByteRange scratch);

  /// A step of a plan, and those of that plan whose results it reads.
  void add_edges(const OpSite& site, std::vector<const OpSite*> producers);

  int64_t steps() const { return std::ssize(steps_); }

  /// Sets the `operands` of the snapshot's ops, as they are when this run repeats.
  void describe_operands(Snapshot& snapshot) const;
  /// Sets the `step` and `input_steps` of those that a plan ran.
  void describe_graph(Snapshot& snapshot) const;

 private:
  struct Step {
    const OpSite* site;
    std::vector<ByteRange> inputs, outputs;
    ByteRange scratch;
  };

  std::vector<Step> steps_;
  std::map<const OpSite*, std::vector<const OpSite*>> producers_;
};

}  // namespace tenscope::detail
