#include "tenscope/detail/devices.hpp"

#include <fmt/format.h>

#include "cpu/blas/openblas.hpp"
#include "cpu/cpu_backend.hpp"
#include "cpu/simd/simd_kernels.hpp"
#include "tenscope/detail/system.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

constexpr std::string_view kNoCuda = "this build of tenscope has no CUDA back end";

}  // namespace

std::shared_ptr<const Backend> make_backend(const ContextOptions& options) {
  constexpr std::array kPrecisions = {"fp32", "tf32", "fp16", "bf16"};
  if (std::ranges::find(kPrecisions, options.precision) == kPrecisions.end()) {
    throw InvalidInput(fmt::format("unknown precision \"{}\"; use {}", options.precision,
                                   fmt::join(kPrecisions, ", ")));
  }
  if (Device::parse(options.device).is_cpu()) return cpu::make_backend(options);
  throw Unavailable(fmt::format("{} is not available: {}", options.device, kNoCuda));
}

std::vector<DeviceStatus> list_devices() {
  return {{"cpu", true,
           fmt::format("{}, {} cores, SIMD: {}", cpu_name(), usable_cores(),
                       fmt::join(simd_targets(), ", "))},
          {"cuda", false, std::string(kNoCuda)}};
}

std::vector<std::string> simd_targets() {
  std::vector<std::string> names;
  for (const cpu::SimdKernels* target : cpu::supported_simd_kernels()) {
    names.emplace_back(target->name);
  }
  return names;
}

void describe_devices(Machine& machine) {
  machine.simd = simd_targets().front();
  const cpu::OpenBlas* blas = cpu::OpenBlas::if_loaded();
  machine.blas = blas != nullptr ? blas->description() : "OpenBLAS (not loaded)";
}

}  // namespace tenscope::detail
