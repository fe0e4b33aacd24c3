#pragma once

#include <string>

#include "tenscope/compare.hpp"

namespace tenscope::detail {

/// "+12.1% to +17.9%", or empty.
std::string interval_text(const Change& change);
std::string p99_interval_text(const Change& change);
std::string reason_text(const Change& change);

}  // namespace tenscope::detail
