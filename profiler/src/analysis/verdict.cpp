// The one best configuration across models, and why each other lost.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/candidates.hpp"
#include "analysis/settings.hpp"
#include "report/page.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

/// Larger is better.
auto merit_of(const Candidate& candidate) {
  return std::tuple(candidate.fits(), candidate.rate, candidate.top1_percent.value_or(-1),
                    candidate.proven(),
                    candidate.result->load ? -candidate.latency_ms : candidate.throughput);
}

/// How far one that does not fit is from fitting: the largest factor by which it passes a limit.
/// One that keeps up with the requests is nearer than any that does not.
std::pair<bool, double> distance_of(const Candidate& candidate, const Budget& budget) {
  if (candidate.lacks_load) return {true, HUGE_VAL};
  if (candidate.overloaded) return {true, candidate.rate / candidate.throughput};
  double factor = candidate.latency_ms / budget.latency_ms.value_or(HUGE_VAL);
  if (!candidate.fits_memory) {
    factor = std::max(factor, static_cast<double>(candidate.memory_bytes.value_or(INT64_MAX)) /
                                  static_cast<double>(*budget.memory_bytes));
  }
  if (!candidate.fits_accuracy) {
    factor = std::max(
        factor, (1 + candidate.accuracy_loss.value_or(100)) / (1 + *budget.max_accuracy_loss));
  }
  return {false, factor};
}

std::string why_it_misses(const Candidate& candidate, const Budget& budget) {
  if (candidate.lacks_load) return "not run under load";
  std::vector<std::string> misses;
  if (candidate.overloaded) {
    misses.emplace_back("overloaded");
  } else if (!candidate.fits_latency) {
    misses.push_back(format_time(candidate.latency_ms - *budget.latency_ms) + " over");
  }
  if (!candidate.fits_memory) {
    misses.push_back(candidate.memory_bytes
                         ? format_bytes(*candidate.memory_bytes - *budget.memory_bytes) + " over"
                         : "memory unknown");
  }
  if (!candidate.fits_accuracy) {
    misses.push_back(candidate.accuracy_loss
                         ? fmt::format("loses {:.1f} points", *candidate.accuracy_loss)
                         : "loss unknown");
  }
  return join(misses);
}

std::string why_it_lost(const Candidate& loser, const Candidate& best, const Budget& budget) {
  if (!loser.fits()) return why_it_misses(loser, budget);
  if (loser.rate < best.rate) return "lower rate";
  if (loser.top1_percent != best.top1_percent) {
    return loser.top1_percent && best.top1_percent
               ? fmt::format("top-1 {:.1f} lower", *best.top1_percent - *loser.top1_percent)
               : "not scored";
  }
  const double slower =
      loser.result->load ? loser.latency_ms - best.latency_ms : best.throughput - loser.throughput;
  if (!(slower > 0)) return loser.proven() == best.proven() ? "a tie" : "unproven";
  return loser.result->load ? format_time(slower) + " slower"
                            : format_number(best.throughput / loser.throughput) + "x slower";
}

bool computes_the_same(const Result& a, const Result& b) {
  return a.model == b.model && a.precision == b.precision && input_phrase(a) == input_phrase(b);
}

/// By the 95% interval of a difference between two independent shares. Scores on the same samples
/// are not independent, and separate somewhat sooner.
std::string doubt_about_lead(const Candidate& best, const Candidate& second) {
  if (!best.top1_percent || !second.top1_percent || best.rate != second.rate ||
      computes_the_same(*best.result, *second.result)) {
    return "";
  }
  const int64_t samples = best.result->accuracy->samples;
  if (*best.top1_percent == *second.top1_percent) return "The runner-up is as accurate.";
  const auto variance = [&](double percent) {
    return percent * (100 - percent) / static_cast<double>(samples);
  };
  const double margin =
      1.96 * std::sqrt(variance(*best.top1_percent) + variance(*second.top1_percent));
  if (*best.top1_percent - *second.top1_percent > margin) return "";
  return fmt::format("On {}, its lead may be chance.", counted(samples, "sample"));
}

std::string headroom_of(const Candidate& candidate, const Budget& budget) {
  const auto max_rate = max_rate_within(*candidate.result, budget);
  if (!max_rate) return "";
  return fmt::format("It {} the latency up to {} requests/s.",
                     max_rate->confirmed ? "keeps" : "is predicted to keep",
                     format_number(max_rate->rate));
}

std::string caveats_of(const Candidate& named, const std::vector<Candidate>& all,
                       const Budget& budget) {
  const double highest_rate = std::ranges::max(all, {}, &Candidate::rate).rate;
  const auto any = [&](auto holds) {
    return std::ranges::any_of(all, [&](const Candidate& it) { return holds(*it.result); });
  };
  const bool interrupted = any([](const Result& it) {
    return std::ranges::any_of(it.warnings, [](const std::string& text) {
      return text.starts_with("The sweep was interrupted");
    });
  });
  const bool other_samples = any([&own = named.result->accuracy](const Result& it) {
    return own && it.accuracy && it.accuracy->samples != own->samples;
  });
  std::vector<std::string> caveats;
  if (named.fits() && named.rate < highest_rate)
    caveats.push_back(fmt::format("Nothing fits at {:.6g} requests/s.", highest_rate));
  if (interrupted) caveats.emplace_back("The sweep was interrupted.");
  if (budget.latency_ms && !named.result->load) {
    caveats.emplace_back(
        interrupted ? "This leaves out queueing."
                    : "This leaves out queueing: give --rate for the latency under traffic.");
  }
  if (other_samples) caveats.emplace_back("Not all were scored on the same samples.");
  if (any(was_disturbed)) caveats.emplace_back(kBusyMachine);
  return join(caveats, " ");
}

std::string criterion_of(const std::vector<Candidate>& all) {
  if (std::ranges::any_of(all, [](const Candidate& it) { return it.top1_percent.has_value(); }))
    return "top1";
  return std::ranges::any_of(all, [](const Candidate& it) { return it.rate > 0; }) ? "latency"
                                                                                   : "throughput";
}

void name_nearest_miss(Recommendation& verdict, const std::vector<Candidate>& all) {
  const Budget& budget = verdict.budget;
  const Candidate nearest =
      std::ranges::min(all, {}, [&](const Candidate& it) { return distance_of(it, budget); });
  verdict.nearest_miss = nearest.index;
  verdict.reason =
      join({fmt::format("{}; {}.", why_it_misses(nearest, budget), figures_of(nearest, budget)),
            headroom_of(nearest, budget), caveats_of(nearest, all, budget)},
           " ");
}

void name_best(Recommendation& verdict, const std::vector<Candidate>& by_merit) {
  const Budget& budget = verdict.budget;
  const Candidate& best = by_merit.front();
  const Candidate* second = nullptr;
  for (const Candidate& other : std::span(by_merit).subspan(1)) {
    if (!other.fits() || other.rate < best.rate) break;
    const bool differs = !computes_the_same(*other.result, *best.result);
    if (second == nullptr || differs) second = &other;
    if (differs) break;
  }
  verdict.best = best.index;
  verdict.proven = best.proven();
  if (second != nullptr) verdict.runner_up = second->index;
  verdict.reason =
      join({figures_of(best, budget) + ".", best.proven() ? "" : why_unproven(best, budget),
            headroom_of(best, budget), second != nullptr ? doubt_about_lead(best, *second) : "",
            caveats_of(best, by_merit, budget)},
           " ");
}

}  // namespace

void add_verdict(Recommendation& recommendation, const Report& report) {
  const Budget& budget = recommendation.budget;
  std::vector<Candidate> all = candidates_of(report, budget);
  recommendation.criterion = criterion_of(all);
  if (all.empty()) {
    recommendation.reason = "No configuration was timed.";
    return;
  }
  std::ranges::stable_sort(all, std::greater{}, merit_of);
  const bool any_fits = all.front().fits();
  any_fits ? name_best(recommendation, all) : name_nearest_miss(recommendation, all);
  for (const Candidate& loser : std::span(all).subspan(any_fits ? 1 : 0)) {
    recommendation.losses.push_back({loser.index, why_it_lost(loser, all.front(), budget)});
  }
  std::ranges::sort(recommendation.losses, {}, &Loss::result);
}

}  // namespace tenscope::detail
