// The verdict of a report's recommendation, in the words that every format shows.
#pragma once

#include <string>
#include <vector>

#include "report/notes.hpp"
#include "report/page.hpp"

namespace tenscope::detail {

struct VerdictWords {
  /// "Most accurate within 30 ms at p99, at 40 requests/s"
  std::string heading;
  /// The best and the runner-up, or the nearest miss.
  std::vector<Note> notes;
  /// The command and the C++ that measure it again.
  std::vector<Listing> listings;
  /// For each result: "best", why it lost, or empty.
  std::vector<std::string> standings;
};

/// The report has a recommendation.
VerdictWords verdict_words(const Report& report);

/// Whether each model's choice says more than the verdict. Under load the rate sets the throughput.
bool shows_choices(const Report& report);

/// The recommendation's, or one without limits if there is none or a saved percentile makes no
/// sense.
Budget shown_budget(const Report& report);

/// " within 30 ms at p99 and 1.00 GiB", or empty for a budget without limits.
std::string within_text(const Budget& budget);

/// The result at an index that a saved report gives, or null if there is none.
const Result* result_at(const Report& report, std::optional<int64_t> index);

}  // namespace tenscope::detail
