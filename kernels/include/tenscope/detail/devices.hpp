// The back ends by name, and what they know of the machine.
#pragma once

#include <string>
#include <vector>

#include "tenscope/detail/backend.hpp"
#include "tenscope/devices.hpp"
#include "tenscope/machine.hpp"

namespace tenscope::detail {

/// The one place where names become a back end. Throws `InvalidInput` for a name that does not
/// exist, and `Unavailable` for something that this machine or build lacks.
std::shared_ptr<const Backend> make_backend(const ContextOptions& options);

/// The CPU's back end, which then chooses kernels by timing them. `options` are another's.
std::shared_ptr<const Backend> make_tuned_backend(const ContextOptions& options, ChoiceStore store);

/// What tells CPUs apart for tuning: the name, the best SIMD target and the caches.
std::string cpu_for_tuning();

/// Throws `Unavailable` if there is no such GPU.
GpuInfo describe_gpu(Device device);

/// The SIMD targets that the tuned kernels can use here, best first, such as "avx2".
std::vector<std::string> simd_targets();

/// Those, and before each its variant with a dot product of bytes, such as "avxvnni", if there is
/// one.
std::vector<std::string> int8_targets();

/// Fills in what only the back ends know. It loads no library that is not in use.
void describe_devices(Machine& machine);

}  // namespace tenscope::detail
