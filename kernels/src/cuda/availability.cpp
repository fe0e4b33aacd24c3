#include "cuda/availability.hpp"

#include <fmt/format.h>

#include "tenscope/error.hpp"

namespace tenscope::detail::cuda {

std::string why_unusable(const Probe& probe) {
  if (!probe.has_driver_library) return "no NVIDIA driver is installed (libcuda.so.1 is missing)";
  // Within a major version, an older driver runs a newer toolkit's machine code.
  if (probe.driver_version != 0 && probe.driver_version / 1000 < probe.runtime_version / 1000) {
    return fmt::format(
        "the NVIDIA driver is too old: it runs CUDA up to {}, and this build uses {}; update the "
        "driver, or build with an older toolkit",
        version_text(probe.driver_version), version_text(probe.runtime_version));
  }
  if (!probe.error.empty()) return fmt::format("the NVIDIA driver does not start: {}", probe.error);
  if (probe.devices > 0) return {};
  if (probe.visible_devices == nullptr) return "the NVIDIA driver finds no GPU";
  return fmt::format("the NVIDIA driver finds no GPU with CUDA_VISIBLE_DEVICES={}",
                     in_quotes(probe.visible_devices));
}

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

}  // namespace tenscope::detail::cuda
