#include "compare/tail.hpp"

#include <algorithm>
#include <cmath>

#include "compare/interval.hpp"
#include "tenscope/detail/statistics.hpp"

namespace tenscope::detail {
namespace {

constexpr double kTailPercentile = 99;

struct Tail {
  Timings p99s;                    ///< one for each run that kept up
  std::vector<double> samples_ms;  ///< of those runs, sorted
  bool overloaded = false;
};

Tail tail_of(Runs runs) {
  Tail tail;
  int64_t overloads = 0;
  for (const Result* run : runs) {
    if (run->load && run->load->overloaded) {
      ++overloads;
      continue;
    }
    const auto latency = run->load ? run->load->latency_ms : run->latency_ms;
    if (!latency || !std::isfinite(latency->p99) || latency->p99 <= 0) continue;
    tail.p99s.medians_ms.push_back(latency->p99);
    std::ranges::copy_if(run->load ? run->load->samples_ms : run->samples_ms,
                         std::back_inserter(tail.samples_ms),
                         [](double ms) { return std::isfinite(ms) && ms > 0; });
  }
  std::ranges::sort(tail.samples_ms);
  tail.overloaded = 2 * overloads > std::ssize(runs);
  return tail;
}

/// As ratios. With repeated runs it comes from the spread of their p99s; with one run on a side,
/// from the order statistics that bound each side's p99.
std::optional<std::pair<double, double>> tail_interval(const Tail& before, const Tail& after) {
  const auto [old_low, old_high] = percentile_bounds(before.samples_ms, kTailPercentile);
  const auto [new_low, new_high] = percentile_bounds(after.samples_ms, kTailPercentile);
  if (!old_low || !old_high || !new_low || !new_high) return {};
  if (before.p99s.medians_ms.size() == 1 || after.p99s.medians_ms.size() == 1) {
    return std::pair(*new_low / *old_high, *new_high / *old_low);
  }
  const std::optional<double> margin = log_margin(before.p99s, after.p99s);
  if (!margin) return {};
  const double ratio = typical_ms(after.p99s) / typical_ms(before.p99s);
  return std::pair(ratio / std::exp(*margin), ratio * std::exp(*margin));
}

}  // namespace

void compare_tails(Change& change, Runs before, Runs after, bool same_runs) {
  const Tail old_tail = tail_of(before);
  const Tail new_tail = tail_of(after);
  const auto typical = [](const Tail& tail) {
    return tail.overloaded || tail.p99s.medians_ms.empty() ? std::nullopt
                                                           : std::optional(typical_ms(tail.p99s));
  };
  change.old_overloaded = old_tail.overloaded;
  change.new_overloaded = new_tail.overloaded;
  change.old_p99_ms = typical(old_tail);
  change.new_p99_ms = typical(new_tail);
  if (!change.old_p99_ms || !change.new_p99_ms || !change.reason.empty()) return;
  if (const auto ratios = tail_interval(old_tail, new_tail)) {
    change.p99_low_percent = same_runs ? 0 : 100 * (ratios->first - 1);
    change.p99_high_percent = same_runs ? 0 : 100 * (ratios->second - 1);
  }
}

}  // namespace tenscope::detail
