// A GPU played by the host. This program defines `open_driver` itself, so "cuda" means the stand-in
// here and nowhere else. Its clock counts calls, and measures nothing.
//
// It is as strict as a GPU: work runs only when it is waited for, the host cannot touch device
// memory, fresh memory holds NaN, misaligned accesses fault, and a capture allows only launches.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cuda/driver.hpp"

namespace tenscope::testing {

/// What each kernel, product and copy adds to the clock.
inline constexpr int64_t kTickNs = 1000;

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
                                     .memory_clock_mhz = 2500};
  bool has_epilogues = true;
  int64_t workspace_bytes = 1024;
  /// Told the name of each call before it is made. It may throw.
  std::function<void(std::string_view call)> before_call;

  std::map<std::string, int64_t, std::less<>> calls;
  std::vector<detail::cuda::Gemm> planned;
  std::vector<std::string> ranges;
  int open_ranges = 0;
  /// Of device memory. It outlasts `FreshStandIn`.
  int64_t held_bytes = 0;
};

/// Gives the stand-in its defaults, now and at the end of the scope.
struct FreshStandIn {
  FreshStandIn() { reset(); }
  ~FreshStandIn() { reset(); }
  static void reset() { StandIn::get() = {.held_bytes = StandIn::get().held_bytes}; }

  StandIn& gpu = StandIn::get();
};

/// Runs every thread of the kernel's grid, which is held to a few blocks so that they take turns.
void run_on_host(const detail::cuda::ElementKernel& kernel);

/// Does what cuBLASLt is documented to do, with column-major OpenBLAS. Throws `std::logic_error`
/// for a description or arguments that it would refuse.
void multiply_on_host(const detail::cuda::Gemm& gemm, const detail::cuda::GemmArguments& arguments);

}  // namespace tenscope::testing
