#include "tenscope/detail/devices.hpp"

#include <fmt/format.h>

#include "cpu/blas/openblas.hpp"
#include "cpu/cpu_backend.hpp"
#include "cpu/int8/int8_kernels.hpp"
#include "cpu/simd/simd_kernels.hpp"
#include "cuda/cuda_backend.hpp"
#include "cuda/monitor.hpp"
#include "tenscope/detail/system.hpp"
#include "tenscope/detail/text.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

DeviceStatus gpu_status(int index) {
  const Device device{Device::Kind::cuda, index};
  try {
    const GpuInfo gpu = describe_gpu(device);
    return {to_string(device), true,
            fmt::format("{}, {} MiB, compute capability {}, driver {}", gpu.name,
                        gpu.memory_bytes.value_or(0) >> 20, gpu.compute_capability, gpu.driver)};
  } catch (const Unavailable& error) {
    return {to_string(device), false, error.what()};
  }
}

}  // namespace

std::shared_ptr<const Backend> make_backend(const ContextOptions& options) {
  constexpr std::array kPrecisions = {"fp32", "tf32", "fp16", "bf16", "int8"};
  if (std::ranges::find(kPrecisions, options.precision) == kPrecisions.end()) {
    throw InvalidInput(fmt::format("unknown precision {}; use {}", in_quotes(options.precision),
                                   fmt::join(kPrecisions, ", ")));
  }
  if (Device::parse(options.device).is_cpu()) return cpu::make_backend(options);
  if (options.precision == "int8") {
    throw Unavailable("int8 runs on the CPU only; on a GPU use fp32, tf32, fp16 or bf16");
  }
  return cuda::make_backend(options);
}

std::shared_ptr<const Backend> make_tuned_backend(const ContextOptions& options,
                                                  ChoiceStore store) {
  return cpu::make_backend(options, std::move(store));
}

std::string cpu_for_tuning() {
  std::string text = fmt::format("{}, {}", cpu_name(), int8_targets().front());
  for (const CacheLevel& cache : cache_levels()) {
    text += fmt::format(", L{} {}", cache.level, format_bytes(cache.size_bytes));
  }
  return text;
}

GpuInfo describe_gpu(Device device) {
  const cuda::DeviceFacts facts = cuda::require_device(device);
  return cuda::describe_gpu(facts, cuda::Nvml(facts.uuid));
}

std::shared_ptr<GpuMonitor> make_gpu_monitor(Device device) {
  return cuda::make_monitor(std::make_unique<cuda::Nvml>(cuda::require_device(device).uuid));
}

std::vector<std::string> simd_targets() {
  std::vector<std::string> names;
  for (const cpu::SimdKernels* target : cpu::supported_simd_kernels()) {
    names.emplace_back(target->name);
  }
  return names;
}

std::vector<std::string> int8_targets() {
  std::vector<std::string> names;
  for (const cpu::Int8Kernels* target : cpu::supported_int8_kernels()) {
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

namespace tenscope {

using namespace detail;

std::vector<DeviceStatus> list_devices() {
  std::vector<DeviceStatus> devices = {
      {"cpu", true,
       fmt::format("{}, {} cores, SIMD: {}", cpu_name(), usable_cores(),
                   fmt::join(int8_targets(), ", "))}};
  try {
    const int count = cuda::count_devices();
    for (int index = 0; index < count; ++index) devices.push_back(gpu_status(index));
  } catch (const Unavailable& error) {
    devices.push_back({"cuda", false, error.what()});
  }
  return devices;
}

}  // namespace tenscope

// The priority puts this before the application's static initialisers, which may run ops.
extern "C" [[gnu::constructor(101)]] void tenscope_register_backends() {
  tenscope::detail::set_backend_factory(tenscope::detail::make_backend);
}
