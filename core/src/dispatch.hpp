// From a call to a running kernel. This is the one place that times ops for the profiler.
#pragma once

#include "tenscope/detail/graph.hpp"
#include "tenscope/detail/runtime.hpp"

namespace tenscope::detail {

/// A call with its kernel chosen, and its operands as that kernel wants them.
struct LoweredCall {
  Kernel kernel;
  std::vector<Tensor> inputs;
  TensorType output;
};

LoweredCall lower(const Call& call, const Backend& backend);

/// The profiler's entry for a call that is step number `step` of a run, or -1.
std::shared_ptr<const OpSite> site_of(const Call& call, const LoweredCall& lowered, int32_t step);

/// Runs the kernel, and reports it if there is a recorder.
void dispatch(const Kernel& kernel, const Launch& launch, Recorder* recorder, const OpSite* site);

/// Eager execution: lowers the call, allocates its result and dispatches it.
Tensor run_now(const Call& call, Runtime& runtime);

/// A row-major copy with storage of its own, even if the tensor is row-major already.
Tensor dense_copy(const Tensor& tensor, Where where);

}  // namespace tenscope::detail
