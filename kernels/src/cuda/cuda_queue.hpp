// One caller's stream: its copies, its graphs, and the timestamps around its ops.
#pragma once

#include "cuda/driver.hpp"
#include "tenscope/detail/backend.hpp"

namespace tenscope::detail::cuda {

std::unique_ptr<Queue> make_queue(std::shared_ptr<Driver> driver);

/// The stream of a queue that `make_queue` made.
DriverStream& stream_of(const Launch& launch);

}  // namespace tenscope::detail::cuda
