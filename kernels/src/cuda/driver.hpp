// All that the back end asks of a GPU. nvidia/ answers with CUDA, cuBLASLt and cuDNN; the tests
// answer on the host, so that everything above this interface is checked without a GPU.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cuda/convolution.hpp"
#include "cuda/elements/all.hpp"
#include "cuda/gemm.hpp"
#include "tenscope/detail/function_ref.hpp"

namespace tenscope::detail::cuda {

// Any call may throw `Unavailable`, or `DeviceLost` once the device has faulted. Destructors don't,
// even if the driver has gone.

/// A point in a stream's work, with the time at which the device passed it.
class Event {
 public:
  virtual ~Event() = default;
  /// Returns at once if it was never recorded.
  virtual void wait() = 0;
  /// Both must have been passed.
  virtual double ms_since(const Event& earlier) const = 0;
};

class Graph {
 public:
  virtual ~Graph() = default;
  /// On the stream that it was captured from.
  virtual void launch() = 0;
};

/// A `Gemm` or a `Convolution` with one of the library's algorithms for it. Threads may share it.
class LibraryPlan {
 public:
  virtual ~LibraryPlan() = default;
  virtual int64_t workspace_bytes() const = 0;
};

/// In the order of the library's heuristic.
using LibraryPlans = std::vector<std::shared_ptr<const LibraryPlan>>;

/// Work runs in order, after the call that hands it in has returned. For one thread at a time.
class DriverStream {
 public:
  virtual ~DriverStream() = default;
  virtual void launch(const ElementKernel& kernel) = 0;
  /// False if the library refuses the plan after all.
  [[nodiscard]] virtual bool multiply(const LibraryPlan& plan, const GemmArguments& arguments) = 0;
  virtual void convolve(const LibraryPlan& plan, const ConvolutionArguments& arguments) = 0;
  /// Each side is device memory or pinned memory.
  virtual void copy(void* to, const void* from, int64_t bytes) = 0;
  /// In a capture, the event is recorded each time that the graph runs.
  virtual void record(Event& event) = 0;
  virtual void wait() = 0;
  /// `work` may only launch, multiply, convolve and record.
  virtual std::unique_ptr<Graph> capture(FunctionRef<void()> work) = 0;
};

struct DeviceFacts {
  std::string name;
  /// As NVML spells it: "GPU-" and 36 characters.
  std::string uuid;
  int64_t memory_bytes = 0;
  int major = 0, minor = 0;
  /// The newest CUDA that the driver runs, as 1000 major + 10 minor.
  int driver_cuda_version = 0;
  int clock_mhz = 0, memory_clock_mhz = 0;
  int64_t l2_bytes = 0;
};

/// One GPU. Thread-safe.
class Driver {
 public:
  virtual ~Driver() = default;

  /// Null if there is not that much.
  virtual void* allocate(int64_t bytes) = 0;
  /// Waits for the work that uses the memory.
  virtual void free(void* address) noexcept = 0;
  virtual int64_t free_bytes() = 0;
  /// Host memory that the device can copy from and to by itself.
  virtual std::shared_ptr<void> allocate_pinned(int64_t bytes) = 0;

  /// What these make must not outlive the driver.
  virtual std::unique_ptr<DriverStream> make_stream() = 0;
  virtual std::unique_ptr<Event> make_event() = 0;
  virtual LibraryPlans plan(const Gemm& gemm, int64_t most_workspace_bytes) = 0;
  /// None without cuDNN.
  virtual LibraryPlans plan(const Convolution& convolution, int64_t most_workspace_bytes) = 0;
  /// Fit for a file's name: "cublas130100-cudnn91900".
  virtual std::string library_versions() = 0;
  /// The compute capability that our kernels' code for this GPU was written for, such as 75 or 90.
  virtual int kernel_architecture() = 0;

  /// Names the calling thread's work for NVIDIA's profilers. Ranges nest.
  virtual void push_range(const char* name) noexcept = 0;
  virtual void pop_range() noexcept = 0;
};

// These three are chosen by the linker: nvidia/ defines them in a build with CUDA, without_cuda.cpp
// in any other, and a test program may bring its own. No setting can swap them.

/// At least 1. Throws `Unavailable`, with the reason alone, if no GPU can be used.
int count_devices();
/// Takes no memory on the device.
DeviceFacts describe_device(int index);
std::shared_ptr<Driver> open_driver(int index);

}  // namespace tenscope::detail::cuda
