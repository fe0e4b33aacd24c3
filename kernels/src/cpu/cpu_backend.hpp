#pragma once

#include "tenscope/detail/backend.hpp"

namespace tenscope::detail::cpu {

std::shared_ptr<const Backend> make_backend(ContextOptions options);

}  // namespace tenscope::detail::cpu
