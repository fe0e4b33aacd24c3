// A report in a size that is fit to save, whatever the model and however long it ran.
#pragma once

#include "tenscope/report.hpp"

namespace tenscope::detail {

/// Thins the raw samples, and drops the smallest rows of tables that are too long. It changes no
/// figure, and nothing at all in a report that it has already abridged.
Report abridged(Report report);

}  // namespace tenscope::detail
