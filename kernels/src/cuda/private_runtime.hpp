#pragma once

#include "tenscope/detail/runtime.hpp"
#include "tenscope/detail/stream.hpp"

namespace tenscope::detail::cuda {

/// While it lives, this thread's ops on the back end's GPU follow each other without a wait, in a
/// stream of their own that no session sees. It borrows the back end.
class PrivateRuntime {
 public:
  explicit PrivateRuntime(const Backend& backend)
      : runtime_(std::shared_ptr<const Backend>(std::shared_ptr<void>(), &backend)),
        task_(runtime_, {.next_step = 0}) {}

  const Backend& backend() const { return runtime_.backend(); }
  Queue& queue() const { return runtime_.queue(); }
  Stream& stream() const { return *queue().stream(); }

  /// The time of one call of `work`, which may only run kernels, and has run before. It is taken
  /// inside a graph, so that the host's speed does not count. Work under a millisecond is repeated
  /// `calls` times in it.
  double seconds_in_graph(FunctionRef<void()> work, int calls) const;

 private:
  RecorderBinding unrecorded_{nullptr};
  Runtime runtime_;
  Runtime::Task task_;
};

/// A kernel that copies `from` to the layout and type of `to`, bound to both.
std::function<void()> copier(const PrivateRuntime& runtime, const Tensor& from, const Tensor& to);

}  // namespace tenscope::detail::cuda
