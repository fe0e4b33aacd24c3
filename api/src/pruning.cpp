#include "pruning.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tenscope/detail/budget.hpp"
#include "tenscope/detail/contention.hpp"

namespace tenscope::detail {
namespace {

auto setup_of(const Configuration& it) {
  return std::tie(it.model, it.concurrency, it.options.device, it.options.kernels,
                  it.options.precision, it.options.threads);
}

bool is_no_larger(const Configuration& a, const Configuration& b) {
  const auto fits_in = [](const TensorType& x, const TensorType& y) {
    return std::ranges::equal(x.shape, y.shape, std::less_equal{});
  };
  try {
    return setup_of(a) == setup_of(b) &&
           std::ranges::equal(a.inputs->types(a.batch), b.inputs->types(b.batch), fits_in);
  } catch (const InvalidInput&) {
    return false;  // so that it fails by itself, with the reason
  }
}

}  // namespace

Pruning::Pruning(const SweepOptions& options) {
  const bool seeks_verdict = !options.rates.empty() || !options.data.empty();
  if (options.budget && seeks_verdict && !options.measure_all) budget_ = *options.budget;
}

void Pruning::note(const Configuration& configuration, const Result& result) {
  // Under load, a batch that is too slow when full may seldom be full.
  const bool always_full = !result.load || configuration.batch == 1;
  if (budget_.latency_ms && always_full && !is_contended(result) &&
      result.latency_ms->min > *budget_.latency_ms) {
    misses_.push_back({&configuration, "latency"});
  } else if (budget_.memory_bytes && result.memory_bytes->peak > *budget_.memory_bytes) {
    misses_.push_back({&configuration, "memory"});
  }
}

std::optional<std::string> Pruning::why_hopeless(const Configuration& configuration) const {
  for (const auto& [smaller, budget] : misses_) {
    if (is_no_larger(*smaller, configuration))
      return fmt::format("{}{} budget", kPrunedLead, budget);
  }
  return {};
}

}  // namespace tenscope::detail
