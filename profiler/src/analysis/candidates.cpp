#include "analysis/candidates.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/settings.hpp"
#include "report/page.hpp"
#include "tenscope/detail/contention.hpp"
#include "tenscope/detail/statistics.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

int64_t kept_samples(const Result& result) {
  return std::ssize(result.load ? result.load->samples_ms : result.samples_ms);
}

int64_t taken_samples(const Result& result) {
  if (result.load) return result.load->latency_ms.samples;
  return result.latency_ms ? result.latency_ms->samples : kept_samples(result);
}

std::string_view sample_noun(const Result& result) { return result.load ? "request" : "run"; }

}  // namespace

std::vector<Candidate> candidates_of(const Report& report, const Budget& budget) {
  const bool any_load = any_under_load(report.results);
  std::vector<Candidate> candidates;
  for (const Result& result : report.results) {
    const auto latency_ms = budgeted_latency_ms(result, budget);
    const double rate = result.load ? result.load->rate : 0;
    if (!result.samples_per_second || !latency_ms ||
        !std::isfinite(*result.samples_per_second + *latency_ms + rate)) {
      continue;
    }
    const std::optional<int64_t> bytes = budgeted_bytes(result);
    candidates.push_back({
        .result = &result,
        .index = &result - report.results.data(),
        .rate = rate,
        .throughput = *result.samples_per_second,
        .latency_ms = *latency_ms,
        .memory_bytes = bytes,
        .top1_percent = result.accuracy ? result.accuracy->top1_percent : std::nullopt,
        .accuracy_loss = budget.max_accuracy_loss ? accuracy_loss(result) : std::nullopt,
        .overloaded = result.load && result.load->overloaded,
        .lacks_load = any_load && !result.load,
        .fits_latency = *latency_ms <= budget.latency_ms.value_or(HUGE_VAL),
        .fits_memory = !budget.memory_bytes || (bytes && bytes <= budget.memory_bytes),
        .fits_accuracy = fits_accuracy(result, budget),
        .verdict = latency_verdict(result, budget),
    });
  }
  std::ranges::stable_sort(candidates, std::greater{},
                           [](const Candidate& it) { return std::pair(it.rate, it.throughput); });
  return candidates;
}

std::string figures_of(const Candidate& candidate, const Budget& budget) {
  const Result& result = *candidate.result;
  const std::string latency =
      candidate.overloaded
          ? fmt::format("serves only {} requests/s", format_number(result.load->achieved_rate))
          : fmt::format("p{} {} {} {}", budget.percentile, format_time(candidate.latency_ms),
                        result.load ? "for" : "over",
                        counted(taken_samples(result), sample_noun(result)));
  return join(
      {candidate.top1_percent ? fmt::format("top-1 {:.1f}%", *candidate.top1_percent) : "",
       result.load ? "" : format_number(candidate.throughput) + " samples/s", latency,
       candidate.memory_bytes ? format_bytes(*candidate.memory_bytes) + " reserved" : "",
       candidate.accuracy_loss ? fmt::format("{:.1f} points lost", *candidate.accuracy_loss) : ""});
}

std::string why_unproven(const Candidate& candidate, const Budget& budget) {
  const Result& result = *candidate.result;
  if (const auto& load = result.load; load && load->percentile == budget.percentile &&
                                      load->predicted_ms > budget.latency_ms.value_or(HUGE_VAL)) {
    return fmt::format("A long run is predicted to give {}.", format_time(*load->predicted_ms));
  }
  const int64_t needed = samples_to_bound(budget.percentile);
  const int64_t kept = kept_samples(result);
  if (kept >= needed) return "It is too near the budget to be sure.";
  return fmt::format("Bounding p{} takes {}{}.", budget.percentile,
                     counted(needed, sample_noun(result)),
                     kept < taken_samples(result) ? ", and fewer were saved" : "");
}

bool was_disturbed(const Result& result) {
  return latency_contention(result) >= kContendedPercent ||
         (result.load && result.load->contention_percent >= kContendedPercent);
}

std::optional<MaxRate> max_rate_within(const Result& result, const Budget& budget) {
  const std::optional<Load>& load = result.load;
  if (!load || load->budget_ms != budget.latency_ms || load->percentile != budget.percentile)
    return {};
  if (load->max_rate) return MaxRate{*load->max_rate, true};
  if (!load->predicted_max_rate || !load->trials.empty()) return {};
  return MaxRate{*load->predicted_max_rate, false};
}

}  // namespace tenscope::detail
