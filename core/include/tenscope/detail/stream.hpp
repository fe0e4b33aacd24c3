// What a queue adds if its work runs later than it is handed in, as a GPU's does.
//
// A tensor that a user can see is always finished: the runtime waits at the end of a model's run,
// and after each op outside one. So tensors may cross threads and contexts, or outlive them, and a
// freed block can only still be in use by the stream that will reuse it.
#pragma once

#include <memory>

#include "tenscope/detail/function_ref.hpp"
#include "tenscope/detail/recording.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {

struct Kernel;
struct Launch;

/// The device failed in a way that makes all later work on it fail too.
class DeviceLost : public Unavailable {
 public:
  using Unavailable::Unavailable;
};

/// Recorded work that can be handed in again as a whole, with the same addresses.
class Replay {
 public:
  virtual ~Replay() = default;
  /// Ops that were recorded with a recorder are reported to this one, by the next `wait`.
  virtual void launch(Recorder* recorder) = 0;
};

class Stream {
 public:
  virtual ~Stream() = default;

  /// Hands in a kernel between two timestamps, which the next `wait` reports.
  virtual void run_timed(const Kernel& kernel, const Launch& launch, Recorder& recorder,
                         const OpSite& site) = 0;
  /// Hands in a copy within the device.
  virtual void copy(void* to, const void* from, int64_t bytes) = 0;
  /// Records the kernels that `work` hands in, without running them. The stream must outlive the
  /// result.
  virtual std::unique_ptr<Replay> record(FunctionRef<void()> work) = 0;
  /// Returns when all work is done.
  virtual void wait() = 0;
  /// Calls `work`, waits, and gives the time that the device took for what was handed in, less
  /// that of the timestamps between a replay's ops.
  virtual int64_t time_ns(FunctionRef<void()> work) = 0;
};

}  // namespace tenscope::detail
