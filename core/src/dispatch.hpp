// From a node to a running kernel. This is the one place that times ops for the profiler.
#pragma once

#include "tenscope/detail/graph.hpp"
#include "tenscope/detail/runtime.hpp"

namespace tenscope::detail {

/// A node with its kernel chosen, and its operands as that kernel wants them.
struct LoweredNode {
  Kernel kernel;
  std::vector<Tensor> inputs;
  ResultTypes results;

  Order order_of(const TensorType& result) const;
  /// Makes the kernel's name and FLOPs those of its fallback.
  void describe_fallback();
};

LoweredNode lower(const GraphNode& node, const Backend& backend);

/// The profiler's entry for a node that is step number `step` of a run, or -1.
std::shared_ptr<const OpSite> site_of(const GraphNode& node, const LoweredNode& lowered,
                                      int32_t step);

/// Runs the kernel, and reports it if there is a recorder.
/// With a recorder, it returns the time on its clock when the host was done.
int64_t dispatch(const Kernel& kernel, const Launch& launch, Recorder* recorder,
                 const OpSite* site);

/// Eager execution: lowers the node, allocates its results and dispatches it.
std::vector<Tensor> run_now(const GraphNode& node, Runtime& runtime);

/// A row-major copy with storage of its own, even if the tensor is row-major already.
Tensor dense_copy(const Tensor& tensor, Where where);

}  // namespace tenscope::detail
