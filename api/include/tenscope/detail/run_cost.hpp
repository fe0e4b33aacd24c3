// The part of benchmark.hpp that needs no Google Benchmark, and so is compiled into the library.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tenscope/model.hpp"

namespace tenscope {

/// What one run does and holds.
struct RunCost {
  int64_t flops = 0;
  int64_t images = 0;
  std::optional<int64_t> peak_bytes;
};

/// Calls `run` twice under a profiler, and counts the second call. The peak is of the memory that
/// the two calls took, so it holds a model's weights if the first call loaded them.
RunCost count_cost(const std::function<void()>& run, int64_t images = 0);

namespace detail {

/// Does a run, and gives the seconds that it took.
using TimedRun = std::function<double()>;

TimedRun by_the_clock(std::function<void()> run);

/// Runs a copy of `model` that has loaded nothing yet, so that a profiler sees its weights.
TimedRun timed_model(const Model& model, const Tensor& input);

std::vector<std::pair<std::string, std::string>> machine_context();

}  // namespace detail
}  // namespace tenscope
