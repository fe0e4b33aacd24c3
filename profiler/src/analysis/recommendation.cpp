// Each model's configuration with the most throughput within a budget.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/candidates.hpp"
#include "analysis/settings.hpp"
#include "tenscope/analysis.hpp"
#include "units.hpp"

namespace tenscope {
namespace detail {
namespace {

std::vector<std::string> models_of(std::span<const Result> results) {
  std::vector<std::string> models;
  for (const Result& result : results) {
    if (std::ranges::count(models, result.model) == 0) models.push_back(result.model);
  }
  return models;
}

std::vector<Candidate> of_model(std::vector<Candidate> candidates, const std::string& model) {
  std::erase_if(candidates, [&](const Candidate& it) { return it.result->model != model; });
  return candidates;
}

std::string why_none_fits(const std::vector<Candidate>& candidates, const Budget& budget) {
  if (candidates.empty()) return "no configuration was timed.";
  if (std::ranges::all_of(candidates, &Candidate::overloaded)) {
    return "no configuration keeps up with the requests.";
  }
  std::optional<int64_t> least_bytes;
  double least_ms = HUGE_VAL;
  for (const Candidate& candidate : candidates) {
    if (!candidate.overloaded) least_ms = std::min(least_ms, candidate.latency_ms);
    if (candidate.memory_bytes)
      least_bytes = std::min(*candidate.memory_bytes, least_bytes.value_or(INT64_MAX));
  }
  std::string figures = fmt::format(
      "no configuration fits. The lowest p{} is {}, and {}.", budget.percentile,
      format_time(least_ms),
      least_bytes ? "the least memory " + format_bytes(*least_bytes) : "memory was not measured");
  if (!budget.max_accuracy_loss) return figures;
  const auto loss = std::ranges::min(candidates, {}, [](const Candidate& candidate) {
                      return candidate.accuracy_loss.value_or(HUGE_VAL);
                    }).accuracy_loss;
  return figures + (loss ? fmt::format(" The least loss of accuracy is {:.1f} points.", *loss)
                         : " Accuracy against fp32 was not measured.");
}

Choice choose(const std::string& model, const std::vector<Candidate>& candidates,
              const Report& report, const Budget& budget) {
  const auto likely = std::ranges::find_if(candidates, &Candidate::fits);
  const auto proven = std::ranges::find_if(candidates, &Candidate::proven);
  const auto best = proven != candidates.end() ? proven : likely;
  if (best == candidates.end()) return {model, {}, false, why_none_fits(candidates, budget)};

  std::string reason = figures_of(*best, budget) + ".";
  if (!best->proven()) {
    reason += " " + why_unproven(*best, budget);
  } else if (likely < best) {
    reason +=
        fmt::format(" With more runs, {} may prove better: {}.",
                    describe_among(*likely->result, report.results), figures_of(*likely, budget));
  }
  return {model, best->index, best->proven(), reason};
}

}  // namespace

std::vector<size_t> contenders(const Report& report, const Budget& budget) {
  check_budget(budget);
  const std::vector<Candidate> all = candidates_of(report, budget);
  std::vector<size_t> indices;
  for (const std::string& model : models_of(report.results)) {
    for (const Candidate& candidate : of_model(all, model)) {
      if (candidate.proven()) break;
      if (candidate.fits_limits() && candidate.verdict == Verdict::undecided)
        indices.push_back(candidate.index);
    }
  }
  return indices;
}

bool calls_for_verdict(std::span<const Result> results) {
  const bool several = models_of(results).size() > 1;
  return std::ranges::any_of(results, [&](const Result& result) {
    const bool real = !result.weights_source.empty() && !has_random_weights(result);
    return result.load || (several && (real || result.accuracy));
  });
}

}  // namespace detail

Recommendation recommend(const Report& report, const Budget& budget) {
  using namespace detail;
  check_budget(budget);
  const std::vector<Candidate> all = candidates_of(report, budget);
  Recommendation recommendation{budget, {}};
  for (const std::string& model : models_of(report.results)) {
    Choice& choice =
        recommendation.choices.emplace_back(choose(model, of_model(all, model), report, budget));
    if (std::ranges::any_of(report.results, [&](const Result& result) {
          return result.model == model && was_disturbed(result);
        })) {
      choice.reason += fmt::format(" {}", kBusyMachine);
    }
  }
  add_verdict(recommendation, report);
  return recommendation;
}

}  // namespace tenscope
