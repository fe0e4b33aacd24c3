#include "queue_model.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <queue>
#include <random>

namespace tenscope::detail {
namespace {

// Enough for a p99 to within about 3%.
constexpr int64_t kLongRun = 60'000;

double percentile_in(std::vector<double>& values, double percentile) {
  const double position = static_cast<double>(values.size() - 1) * percentile / 100;
  const auto below = values.begin() + static_cast<int64_t>(position);
  std::ranges::nth_element(values, below);
  if (below + 1 == values.end()) return *below;
  return std::lerp(*below, *std::min_element(below + 1, values.end()),
                   position - std::floor(position));
}

using Burstiness = std::array<double, 8>;

// The mean wait and the latency's percentile with one caller, at four loads, by Lindley's
// recursion.
Burstiness burstiness_of(const std::vector<double>& arrivals, double percentile) {
  Burstiness figures{};
  std::vector<double> waits(arrivals.size());
  for (size_t k = 0; k < figures.size(); k += 2) {
    const double service = 0.2 + 0.1 * static_cast<double>(k);
    waits[0] = 0;
    for (size_t i = 1; i < waits.size(); ++i) {
      waits[i] = std::max(0.0, waits[i - 1] + service - (arrivals[i] - arrivals[i - 1]));
    }
    figures[k] = std::reduce(waits.begin(), waits.end()) / static_cast<double>(waits.size());
    figures[k + 1] = service + percentile_in(waits, percentile);
  }
  return figures;
}

}  // namespace

std::vector<double> poisson_arrivals(int64_t count, uint64_t seed) {
  // The standard fixes this engine's numbers, but not those of its distributions.
  std::mt19937_64 random(seed);
  std::vector<double> times(count);
  double now = 0;
  for (double& time : times) {
    const double uniform = (static_cast<double>(random() >> 12) + 0.5) * 0x1p-52;
    time = now -= std::log(uniform);
  }
  for (double& time : times) time *= static_cast<double>(count) / now;
  return times;
}

std::vector<double> typical_arrivals(int64_t count, uint64_t seed, double percentile) {
  constexpr int64_t kMostDraws = 500;
  const int64_t draws = std::min(4 * kLongRun / count, kMostDraws);
  if (draws < 2) return poisson_arrivals(count, seed);
  const Burstiness usual = burstiness_of(poisson_arrivals(4 * kLongRun, 0), percentile);
  std::mt19937_64 seeds(seed);
  std::vector<double> best;
  double least_distance = HUGE_VAL;
  for (int64_t draw = 0; draw < draws; ++draw) {
    std::vector<double> arrivals = poisson_arrivals(count, seeds());
    const Burstiness figures = burstiness_of(arrivals, percentile);
    double distance = 0;
    for (size_t k = 0; k < usual.size(); ++k) distance += std::pow(figures[k] / usual[k] - 1, 2);
    if (distance >= least_distance) continue;
    least_distance = distance;
    best = std::move(arrivals);
  }
  return best;
}

QueueModel::QueueModel(std::vector<std::span<const double>> service_ms, int callers,
                       double percentile)
    : service_ms_(std::move(service_ms)),
      callers_(callers),
      percentile_(percentile),
      arrivals_(poisson_arrivals(kLongRun, 0)) {}

double QueueModel::capacity() const {
  const std::span<const double> full = service_ms_.back();
  const double mean_ms = std::reduce(full.begin(), full.end()) / static_cast<double>(full.size());
  return 1000 * static_cast<double>(service_ms_.size()) * callers_ / mean_ms;
}

double QueueModel::latency_ms(double rate) const {
  RequestQueue queue(arrivals_, {rate, std::ssize(service_ms_), callers_});
  std::priority_queue<double, std::vector<double>, std::greater<>> free_at_ms(
      std::greater{}, std::vector<double>(callers_, 0.0));
  std::mt19937_64 random(1);  // NOLINT(cert-msc*): each rate must meet the same draws
  double last_ms = 0;
  while (const auto batch = queue.take(free_at_ms.top())) {
    const std::span<const double> times = service_ms_[batch->count - 1];
    const double start_ms = std::max(free_at_ms.top(), batch->ready_ms);
    const double end_ms = start_ms + times[random() % times.size()];
    queue.answer(*batch, start_ms, end_ms);
    free_at_ms.pop();
    free_at_ms.push(end_ms);
    last_ms = std::max(last_ms, end_ms);
  }
  std::vector<double> latencies = queue.latencies_ms(last_ms);
  return percentile_in(latencies, percentile_);
}

std::optional<double> QueueModel::max_rate(double budget_ms) const {
  constexpr double kPrecision = 1.005;
  double high = capacity();
  double low = high / 10'000;
  if (latency_ms(low) > budget_ms) return {};
  while (high > kPrecision * low) {
    const double middle = std::sqrt(low * high);
    (latency_ms(middle) <= budget_ms ? low : high) = middle;
  }
  return low;
}

}  // namespace tenscope::detail
