#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/settings.hpp"
#include "report/page.hpp"
#include "tenscope/analysis.hpp"
#include "tenscope/detail/budget.hpp"
#include "tenscope/detail/contention.hpp"
#include "tenscope/detail/statistics.hpp"
#include "tenscope/error.hpp"
#include "units.hpp"

namespace tenscope {
namespace detail {
namespace {

std::vector<double> sorted_with_copies(const Result& result) {
  std::vector<double> sorted;
  for (const double sample : result.samples_ms) {
    if (std::isfinite(sample)) sorted.push_back(sample + result.transfer_ms.value_or(0));
  }
  std::ranges::sort(sorted);
  return sorted;
}

/// How a result stands against the budget.
struct Entry {
  size_t index = 0;
  double throughput = 0;
  double latency_ms = 0;
  int64_t samples = 0;
  std::optional<int64_t> memory_bytes;
  /// Those on memory and accuracy.
  bool fits_limits = true;
  std::optional<double> accuracy_loss;
  Verdict verdict = Verdict::undecided;

  bool proven() const { return fits_limits && verdict == Verdict::within; }
};

/// Most throughput first.
std::vector<Entry> entries_of(const Report& report, const std::string& model,
                              const Budget& budget) {
  std::vector<Entry> entries;
  for (size_t i = 0; i < report.results.size(); ++i) {
    const Result& result = report.results[i];
    if (result.model != model || !result.samples_per_second) continue;
    const auto latency_ms = budgeted_latency_ms(result, budget);
    if (!latency_ms) continue;
    Entry entry{i, *result.samples_per_second, *latency_ms,
                result.latency_ms ? result.latency_ms->samples : std::ssize(result.samples_ms),
                budgeted_bytes(result)};
    entry.fits_limits =
        fits_accuracy(result, budget) &&
        (!budget.memory_bytes || (entry.memory_bytes && entry.memory_bytes <= budget.memory_bytes));
    if (budget.max_accuracy_loss) entry.accuracy_loss = accuracy_loss(result);
    entry.verdict = latency_verdict(result, budget);
    entries.push_back(entry);
  }
  std::ranges::stable_sort(entries, std::greater{}, &Entry::throughput);
  return entries;
}

std::vector<std::string> models_of(const Report& report) {
  std::vector<std::string> models;
  for (const Result& result : report.results) {
    if (std::ranges::count(models, result.model) == 0) models.push_back(result.model);
  }
  return models;
}

std::string figures_of(const Entry& entry, const Budget& budget) {
  return join({format_number(entry.throughput) + " samples/s",
               fmt::format("p{} {} over {}", budget.percentile, format_time(entry.latency_ms),
                           counted(entry.samples, "run")),
               entry.memory_bytes ? format_bytes(*entry.memory_bytes) : "",
               entry.accuracy_loss ? fmt::format("{:.1f} points lost", *entry.accuracy_loss) : ""});
}

std::string why_none_fits(const std::vector<Entry>& entries, const Budget& budget) {
  if (entries.empty()) return "no configuration was timed.";
  std::optional<int64_t> least_bytes;
  for (const Entry& entry : entries) {
    if (entry.memory_bytes)
      least_bytes = std::min(*entry.memory_bytes, least_bytes.value_or(INT64_MAX));
  }
  const double least_ms = std::ranges::min(entries, {}, &Entry::latency_ms).latency_ms;
  std::string figures = fmt::format(
      "no configuration fits. The lowest p{} is {}, and {}.", budget.percentile,
      format_time(least_ms),
      least_bytes ? "the least memory " + format_bytes(*least_bytes) : "memory was not measured");
  if (!budget.max_accuracy_loss) return figures;
  const auto loss = std::ranges::min(entries, {}, [](const Entry& entry) {
                      return entry.accuracy_loss.value_or(HUGE_VAL);
                    }).accuracy_loss;
  return figures + (loss ? fmt::format(" The least loss of accuracy is {:.1f} points.", *loss)
                         : " Accuracy against fp32 was not measured.");
}

Choice choose(const Report& report, const std::string& model, const Budget& budget) {
  const auto entries = entries_of(report, model, budget);
  const auto likely = std::ranges::find_if(entries, [&](const Entry& entry) {
    return entry.fits_limits && entry.latency_ms <= budget.latency_ms.value_or(HUGE_VAL);
  });
  const auto proven = std::ranges::find_if(entries, &Entry::proven);
  const auto best = proven != entries.end() ? proven : likely;
  if (best == entries.end()) return {model, {}, false, why_none_fits(entries, budget)};

  std::string reason = figures_of(*best, budget) + ".";
  if (!best->proven()) {
    const int64_t needed = samples_to_bound(budget.percentile);
    const int64_t kept = std::ssize(report.results[best->index].samples_ms);
    reason += kept >= needed ? " It is too near the budget to be sure."
                             : fmt::format(" Bounding p{} takes {}{}.", budget.percentile,
                                           counted(needed, "run"),
                                           kept < best->samples ? ", and fewer were saved" : "");
  } else if (likely < best) {
    reason += fmt::format(" With more runs, {} may prove better: {}.",
                          describe_among(report.results[likely->index], report.results),
                          figures_of(*likely, budget));
  }
  return {model, static_cast<int64_t>(best->index), best->proven(), reason};
}

}  // namespace

void check_budget(const Budget& budget) {
  if (budget.latency_ms && !(std::isfinite(*budget.latency_ms) && *budget.latency_ms > 0)) {
    throw InvalidInput(
        fmt::format("the latency budget is {} ms, but must be above 0", *budget.latency_ms));
  }
  if (budget.memory_bytes && *budget.memory_bytes <= 0) {
    throw InvalidInput(
        fmt::format("the memory budget is {} bytes, but must be above 0", *budget.memory_bytes));
  }
  if (const auto points = budget.max_accuracy_loss; points && !(*points >= 0 && *points <= 100)) {
    throw InvalidInput(
        fmt::format("the accuracy loss is {} points, but must be from 0 to 100", *points));
  }
  if (!(budget.percentile > 0 && budget.percentile < 100)) {
    throw InvalidInput(fmt::format("the budget's percentile is {}, but must be between 0 and 100",
                                   budget.percentile));
  }
}

// A saved report may keep only some samples, but its usual percentiles are those of all.
std::optional<double> budgeted_latency_ms(const Result& result, const Budget& budget) {
  const auto sorted = sorted_with_copies(result);
  if (sorted.empty()) return {};
  if (const auto& all = result.latency_ms; all && all->samples > std::ssize(result.samples_ms)) {
    for (const auto& [percentile, ms] :
         {std::pair{50.0, all->p50}, {90, all->p90}, {95, all->p95}, {99, all->p99}}) {
      if (percentile == budget.percentile) return ms + result.transfer_ms.value_or(0);
    }
  }
  return percentile_of(sorted, budget.percentile);
}

std::optional<int64_t> budgeted_bytes(const Result& result) {
  if (!result.memory_bytes) return {};
  return std::max(result.memory_bytes->peak, result.memory_bytes->reserved);
}

std::optional<double> accuracy_loss(const Result& result) {
  if (result.precision == "fp32") return 0;
  const Accuracy accuracy = result.accuracy.value_or(Accuracy{});
  if (accuracy.top1_percent && accuracy.fp32_top1_percent)
    return *accuracy.fp32_top1_percent - *accuracy.top1_percent;
  return accuracy.agreement_percent ? std::optional(100 - *accuracy.agreement_percent)
                                    : std::nullopt;
}

bool fits_accuracy(const Result& result, const Budget& budget) {
  constexpr double kRounding = 1e-9;
  const std::optional<double> loss = accuracy_loss(result);
  return !budget.max_accuracy_loss || (loss && *loss <= *budget.max_accuracy_loss + kRounding);
}

Verdict latency_verdict(const Result& result, const Budget& budget) {
  if (!budget.latency_ms) return Verdict::within;
  const auto [low, high] = percentile_bounds(sorted_with_copies(result), budget.percentile);
  if (high && *high <= *budget.latency_ms) return Verdict::within;
  return low && *low > *budget.latency_ms ? Verdict::over : Verdict::undecided;
}

std::vector<size_t> contenders(const Report& report, const Budget& budget) {
  check_budget(budget);
  std::vector<size_t> indices;
  for (const std::string& model : models_of(report)) {
    for (const Entry& entry : entries_of(report, model, budget)) {
      if (entry.proven()) break;
      if (entry.fits_limits && entry.verdict == Verdict::undecided) indices.push_back(entry.index);
    }
  }
  return indices;
}

}  // namespace detail

Recommendation recommend(const Report& report, const Budget& budget) {
  detail::check_budget(budget);
  Recommendation recommendation{budget, {}};
  for (const std::string& model : detail::models_of(report)) {
    Choice& choice = recommendation.choices.emplace_back(detail::choose(report, model, budget));
    if (std::ranges::any_of(report.results, [&](const Result& result) {
          return result.model == model &&
                 detail::latency_contention(result) >= detail::kContendedPercent;
        })) {
      choice.reason += " The machine was busy, so the answer may differ on a quiet one.";
    }
  }
  return recommendation;
}

}  // namespace tenscope
