#pragma once

#include "cuda/driver.hpp"
#include "tenscope/detail/backend.hpp"

namespace tenscope::detail::cuda {

/// Throws `Unavailable`, naming the device and the reason, if it cannot be used.
DeviceFacts require_device(Device device);

/// Whether a GPU computes in a precision, such as "bf16", by itself.
bool has_precision(const DeviceFacts& facts, std::string_view precision);

std::shared_ptr<const Backend> make_backend(ContextOptions options);

}  // namespace tenscope::detail::cuda
