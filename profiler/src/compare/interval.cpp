#include "compare/interval.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "tenscope/detail/statistics.hpp"

namespace tenscope::detail {
namespace {

/// The squared standard error of an estimate.
struct Variance {
  double variance = 0;
  double degrees_of_freedom = 0;
};

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

/// Drift multiplies times, so the statistics are those of their logarithms.
std::vector<double> logarithms(std::vector<double> values) {
  for (double& value : values) value = std::log(value);
  return values;
}

/// Of the trimmed mean, by Yuen's method: the values that are trimmed count as the nearest that
/// are kept. Under five values, nothing is trimmed and this is Welch's.
std::optional<Variance> variance_of(std::vector<double> values) {
  if (values.size() < 2) return {};
  std::ranges::sort(values);
  const size_t cut = values.size() / 5;
  const double low = values[cut];
  const double high = values[values.size() - 1 - cut];
  for (double& value : values) value = std::clamp(value, low, high);
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  const auto kept = static_cast<double>(values.size() - 2 * cut);
  return Variance{squares / (kept * (kept - 1)), kept - 1};
}

/// Neighbouring samples are alike, so their own spread would promise too much.
std::vector<double> medians_of_fifths(std::span<const double> samples) {
  const size_t parts = std::min<size_t>(5, samples.size());
  std::vector<double> medians;
  for (size_t part = 0; part < parts; ++part) {
    const size_t begin = part * samples.size() / parts;
    const size_t end = (part + 1) * samples.size() / parts;
    medians.push_back(latency_stats(samples.subspan(begin, end - begin)).p50);
  }
  return medians;
}

/// A side's only run is taken to vary at least as one of the other side's runs does.
std::optional<Variance> variance_of(const Timings& side, const Timings& other) {
  if (side.medians_ms.size() > 1) return variance_of(logarithms(side.medians_ms));
  const std::optional<Variance> within =
      variance_of(logarithms(medians_of_fifths(side.samples_ms)));
  std::optional<Variance> between = variance_of(logarithms(other.medians_ms));
  if (!between) return within;
  between->variance *= static_cast<double>(other.medians_ms.size());
  return within && within->variance > between->variance ? within : between;
}

}  // namespace

double trimmed_mean(std::vector<double> values) {
  std::ranges::sort(values);
  const size_t cut = values.size() / 5;
  return mean_of(std::span(values).subspan(cut, values.size() - 2 * cut));
}

double t_quantile(double degrees_of_freedom) {
  struct Point {
    double degrees, t;
  };
  constexpr std::array<Point, 10> kTable = {{{1, 12.7062},
                                             {1.25, 8.02795},
                                             {1.5, 6.01666},
                                             {2, 4.30265},
                                             {3, 3.18245},
                                             {4, 2.77645},
                                             {6, 2.44691},
                                             {10, 2.22814},
                                             {30, 2.04227},
                                             {HUGE_VAL, 1.95996}}};
  const double degrees = std::max(degrees_of_freedom, 1.0);
  const auto above =
      std::ranges::lower_bound(kTable.begin() + 1, kTable.end(), degrees, {}, &Point::degrees);
  const Point& below = *(above - 1);
  // The logarithm of t is nearly straight against one over the degrees.
  const double part = (1 / below.degrees - 1 / degrees) / (1 / below.degrees - 1 / above->degrees);
  return below.t * std::pow(above->t / below.t, part);
}

double typical_ms(const Timings& timings) {
  return std::exp(trimmed_mean(logarithms(timings.medians_ms)));
}

std::optional<double> log_margin(const Timings& before, const Timings& after) {
  const std::optional<Variance> a = variance_of(before, after);
  const std::optional<Variance> b = variance_of(after, before);
  if (!a || !b) return {};
  const double variance = a->variance + b->variance;
  if (variance == 0) return 0;
  const double degrees = variance * variance /
                         (a->variance * a->variance / a->degrees_of_freedom +
                          b->variance * b->variance / b->degrees_of_freedom);
  return t_quantile(degrees) * std::sqrt(variance);
}

}  // namespace tenscope::detail
