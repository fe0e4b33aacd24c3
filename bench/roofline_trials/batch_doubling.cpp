// batch_doubling [THREADS [ROUNDS]]
// Tests each step's bound by doubling the batch. A memory-bound step agrees if it then takes under
// 1.5 times as long, and a compute-bound one if it takes 1.5 to 2.5 times. A step with another
// bound, or none, does not agree.
//
// The bounds are those of one ordinary profile. The ratios come from other runs: each is the median
// over rounds in which the two batch sizes take turns.
#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "tenscope/tenscope.hpp"

namespace {

using namespace tenscope;

constexpr int64_t kChainWidth = 1024;

Model chain_of_layers(const ModelOptions& options) {
  std::vector<Linear> layers;
  layers.reserve(64);
  for (int64_t i = 0; i < 64; ++i)
    layers.emplace_back(Weights::random() / "fc" / i, kChainWidth, kChainWidth);
  const auto forward = [layers](Tensor x) {
    for (const Linear& layer : layers) x = relu(layer(x));
    return x;
  };
  return {"chain", forward, options};
}

Report measured(const Model& model, std::vector<int64_t> batch_sizes, double seconds) {
  SweepOptions options{.batch_sizes = std::move(batch_sizes), .max_time_s = seconds};
  if (model.name() == "chain") options.shapes = {{"input", {1, kChainWidth}}};
  return profile(model, options);
}

bool agrees(const OpStats& op, double ratio) {
  return op.bound == "memory" ? ratio < 1.5 : op.bound == "compute" && ratio >= 1.5 && ratio <= 2.5;
}

void try_doubling(const Model& model, int64_t batch, int rounds) {
  const Result labelled = measured(model, {batch}, 2).results.at(0);
  std::vector<std::vector<double>> ratios(labelled.ops.size());
  for (int round = 0; round < rounds; ++round) {
    const Report pair = measured(model, {batch, 2 * batch}, 0);
    for (size_t i = 0; i < ratios.size(); ++i) {
      ratios[i].push_back(pair.results.at(1).ops.at(i).time_ms.p50.value() /
                          pair.results.at(0).ops.at(i).time_ms.p50.value());
    }
  }
  int count = 0;
  double percent = 0;
  double memory_percent = 0;
  for (size_t i = 0; i < ratios.size(); ++i) {
    const OpStats& op = labelled.ops[i];
    std::ranges::sort(ratios[i]);
    const double ratio = ratios[i][ratios[i].size() / 2];
    if (op.bound == "memory") memory_percent += op.percent;
    if (agrees(op, ratio)) {
      ++count;
      percent += op.percent;
    } else {
      fmt::print(stderr, "  {}: {}, {:.1f}% of the time, took {:.2f} times as long\n", op.name,
                 op.bound.value_or("no bound"), op.percent, ratio);
    }
  }
  fmt::print(
      "{}, batch {} to {}: {} of {} steps agree, with {:.1f}% of the time; {:.0f}% is "
      "memory-bound\n",
      model.name(), batch, 2 * batch, count, ratios.size(), percent, memory_percent);
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) try {
  const ModelOptions options{.threads = argc > 1 ? std::stoi(argv[1]) : 1};
  const int rounds = std::max(argc > 2 ? std::stoi(argv[2]) : 11, 1);
  try_doubling(load_model("resnet18", options), 1, rounds);
  try_doubling(load_model("resnet50", options), 1, rounds);
  for (const int64_t batch : {8, 16, 128}) try_doubling(chain_of_layers(options), batch, rounds);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
