// What a report says about the hardware. The back ends fill it in, and see no more of a report.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tenscope {

struct GpuInfo {
  std::string name;
  std::optional<int64_t> memory_bytes;
  std::string compute_capability;
  std::string driver;
  std::optional<int> clock_mhz, memory_clock_mhz;
};

struct Machine {
  std::string cpu;
  int cores = 0;  ///< that affinity and the cgroup quota allow
  std::string simd, blas, compiler;
  std::vector<GpuInfo> gpus;
};

struct CacheCeiling {
  int level = 0;
  int64_t size_bytes = 0;  ///< what the threads in use hold together
  double bytes_per_second = 0;
  std::optional<double> read_bytes_per_second = {};
};

struct PrecisionCeiling {
  std::string precision;
  double gflops = 0;
};

/// Rates measured on the result's device, with its precision and thread count.
struct Ceilings {
  double gflops = 0;
  double bytes_per_second = 0;  ///< of main memory: bytes read plus as many written
  std::vector<CacheCeiling> caches;
  std::vector<PrecisionCeiling> other_precisions;
  std::optional<double> read_bytes_per_second = {};  ///< of main memory, with nothing written
  std::optional<double> contention_percent = {};     ///< while these were measured
};

}  // namespace tenscope
