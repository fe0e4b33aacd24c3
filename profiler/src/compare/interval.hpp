// How far one set of timings is from another, and how sure that is.
#pragma once

#include <optional>
#include <span>
#include <vector>

namespace tenscope::detail {

/// The mean without the lowest and the highest fifth, so that one disturbed run in five does no
/// harm. `values` is not empty.
double trimmed_mean(std::vector<double> values);

/// The 97.5th percentile of Student's t, to within 1%.
double t_quantile(double degrees_of_freedom);

/// One configuration on one side. All times are above zero.
struct Timings {
  std::vector<double> medians_ms;      ///< one for each run; not empty
  std::span<const double> samples_ms;  ///< of the first run, in the order taken
};

double typical_ms(const Timings& timings);

/// The half-width of the 95% interval for the logarithm of the ratio of `typical_ms`. It comes from
/// the spread between runs, or between the fifths of a side's only run. Empty if there is none.
std::optional<double> log_margin(const Timings& before, const Timings& after);

}  // namespace tenscope::detail
