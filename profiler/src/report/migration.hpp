// Brings a report that an earlier release saved up to date.
#pragma once

#include "tenscope/report.hpp"

namespace tenscope::detail {

/// Fills in what the analysis needs and the release did not save. It changes no saved figure.
void migrate(Report& report);

}  // namespace tenscope::detail
