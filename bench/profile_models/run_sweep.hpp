#pragma once

#include <string>

#include "flags.hpp"

namespace tenscope::cli {

/// Measures what the flags ask for, writes the reports, and returns the exit status.
int run_sweep(Request request, const std::string& command);

}  // namespace tenscope::cli
