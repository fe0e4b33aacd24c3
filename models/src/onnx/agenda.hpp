// The nodes of a model that are still to be lowered, and the values between them.
#pragma once

#include <deque>

#include "onnx/node_call.hpp"

namespace tenscope::detail::onnx {

/// Empty until its node has been lowered. It goes with its last reader, since a constant may hold
/// memory.
using Slot = std::shared_ptr<std::optional<Value>>;

struct Task {
  const Node* node;
  /// One for each of the node's `reads`, null for one that is left out.
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  /// The outputs of the subgraph that it has just called.
  std::vector<Slot> returned = {};
  Progress progress = {};

  bool is_ready() const;
};

struct Agenda {
  /// In an order that can run.
  std::deque<Task> tasks;
  /// The model's.
  std::vector<Slot> outputs;

  /// Puts the graph's nodes first, and gives its outputs. `captured` are for its `captures`.
  std::vector<Slot> enter(const Body& graph, std::vector<Value> arguments,
                          std::span<const Slot> captured);

  /// A copy that shares no slot, with `change` of each tensor.
  Agenda mapped(FunctionRef<Tensor(const Tensor&)> change) const;
};

}  // namespace tenscope::detail::onnx
