// The subcommands, which read saved reports and measure nothing. Each returns the exit status.
#pragma once

#include "flags.hpp"

namespace tenscope::cli {

int run_report(Request request);
int run_compare(const Request& request);

}  // namespace tenscope::cli
