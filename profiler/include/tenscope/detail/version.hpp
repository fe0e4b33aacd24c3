#pragma once

#include <string_view>

namespace tenscope::detail {

/// "0.1.0"
std::string_view version();

}  // namespace tenscope::detail
