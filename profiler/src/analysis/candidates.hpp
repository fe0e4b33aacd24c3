// The results that a recommendation chooses among, and the words for how each stands.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tenscope/detail/budget.hpp"

namespace tenscope::detail {

/// A result that was timed, against a budget.
struct Candidate {
  const Result* result = nullptr;
  int64_t index = 0;
  double rate = 0;  ///< 0 without load
  double throughput = 0;
  double latency_ms = 0;
  std::optional<int64_t> memory_bytes;
  std::optional<double> top1_percent;
  std::optional<double> accuracy_loss;  ///< only if the budget limits it
  bool overloaded = false;
  /// Others were run under load, so nothing shows that this one bears it.
  bool lacks_load = false;
  bool fits_latency = true, fits_memory = true, fits_accuracy = true;
  Verdict verdict = Verdict::undecided;

  bool fits_limits() const { return fits_memory && fits_accuracy && !lacks_load; }
  bool fits() const { return fits_limits() && fits_latency && !overloaded; }
  bool proven() const { return fits_limits() && verdict == Verdict::within; }
};

/// The highest rate first, and then the most throughput.
std::vector<Candidate> candidates_of(const Report& report, const Budget& budget);

/// "96.9 samples/s, p99 12.9 ms over 194 runs, 101 MiB"
std::string figures_of(const Candidate& candidate, const Budget& budget);
/// A sentence on why one that fits is not proven to.
std::string why_unproven(const Candidate& candidate, const Budget& budget);

/// Whether other work took so much of the cores that the latency is not to be trusted.
bool was_disturbed(const Result& result);
inline constexpr std::string_view kBusyMachine =
    "The machine was busy, so the answer may differ on a quiet one.";

struct MaxRate {
  double rate = 0;
  bool confirmed = false;
};
/// Empty if it was sought for another latency budget, or if runs showed the prediction to be wrong.
std::optional<MaxRate> max_rate_within(const Result& result, const Budget& budget);

/// Sets the fields of the verdict across models, by the recommendation's own budget.
void add_verdict(Recommendation& recommendation, const Report& report);

}  // namespace tenscope::detail
