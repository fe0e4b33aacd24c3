// A GPU played by the host. This program defines `open_driver` itself, so "cuda" means the stand-in
// here and nowhere else. Our kernels run as the PTX that nvcc makes of them, and NVIDIA's libraries
// as their manuals describe them. Its clock counts calls, and measures nothing.
//
// It is as strict as a GPU: work runs only when it is waited for, the host cannot touch device
// memory, fresh memory holds NaN, misaligned accesses fault, and a capture allows only launches.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "../any_gpu/kernel_choice.hpp"
#include "../ptx/interpreter/ptx.hpp"
#include "cuda/driver.hpp"

namespace tenscope::testing {

/// What each kernel, product and copy adds to the clock.
inline constexpr int64_t kTickNs = 1000;

/// One of a library's plans, by its place in the heuristic's order.
struct PlanName {
  bool is_convolution;
  int variant;
};

/// What a plan does when it is run.
struct Conduct {
  int64_t ticks = 1;
  bool is_refused = false;
  /// Given the result once it is written.
  std::function<void(void* result, int64_t bytes)> spoil;
};

struct StandIn {
  /// The one that the drivers use.
  static StandIn& get();

  int devices = 2;
  detail::cuda::DeviceFacts facts = {.name = "Stand-in",
                                     .uuid = "GPU-stand-in",
                                     .memory_bytes = int64_t{1} << 30,
                                     .major = 9,
                                     .driver_cuda_version = 13000,
                                     .clock_mhz = 1500,
                                     .memory_clock_mhz = 2500,
                                     .l2_bytes = 1 << 16};
  /// Which of the two translations of our kernels runs: 75 or 90.
  int architecture = 90;
  /// Work is counted but not done, so that models of any size can run.
  bool is_dry = false;
  bool has_epilogues = true;
  bool has_cudnn = true;
  int variants = 2;
  std::function<Conduct(PlanName)> conduct = [](PlanName) { return Conduct(); };
  /// What each event adds to the clock.
  int64_t event_ns = 0;
  int64_t workspace_bytes = 1024;
  /// Told the name of each call before it is made. It may throw.
  std::function<void(std::string_view call)> before_call;

  std::map<std::string, int64_t, std::less<>> calls;
  std::vector<detail::cuda::Gemm> planned;
  std::vector<detail::cuda::Convolution> planned_convolutions;
  /// Of the kernels and library calls that have run, and the bytes of their operands and results.
  int64_t launches = 0, moved_bytes = 0;
  ptx::Counts instructions;
  /// The entries of the PTX that have run.
  std::set<std::string> entries;
  std::vector<std::string> ranges;
  int open_ranges = 0;
  /// Of device memory. It outlasts `FreshStandIn`.
  int64_t held_bytes = 0;
};

/// Gives the stand-in its defaults, now and at the end of the scope, and uses the simple kernels.
struct FreshStandIn {
  FreshStandIn() { reset(); }
  ~FreshStandIn() { reset(); }
  static void reset() { StandIn::get() = {.held_bytes = StandIn::get().held_bytes}; }

  StandIn& gpu = StandIn::get();
  KernelChoice choice{KernelChoice::simple};
};

/// The kernels that nvcc made for an architecture.
const std::vector<ptx::Kernel>& our_ptx(int architecture);
/// Runs the kernel's PTX, which may touch only `buffers`.
void run_as_ptx(const detail::cuda::ElementKernel& kernel, std::vector<ptx::Buffer> buffers);

/// The bytes of a launch's operands and results, each counted once. Only for the built-in models'
/// kernels; any other throws.
int64_t moved_bytes(const detail::cuda::ElementKernel& kernel);
int64_t moved_bytes(const detail::cuda::Gemm& gemm);
int64_t moved_bytes(const detail::cuda::Convolution& convolution);

// These do what cuBLASLt and cuDNN are documented to do. They throw `std::logic_error` for a
// description or arguments that the library would refuse.
void multiply_on_host(const detail::cuda::Gemm& gemm, const detail::cuda::GemmArguments& arguments);
void convolve_on_host(const detail::cuda::Convolution& convolution,
                      const detail::cuda::ConvolutionArguments& arguments);
void fault_unless_aligned(const void* address, size_t bytes);

}  // namespace tenscope::testing
