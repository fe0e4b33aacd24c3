// planted_queue [SERVICE_MS [REQUESTS]]
// Serves a model of a fixed service time in real time, and holds the waits against the formula for
// an M/D/1 queue, and the confirmed highest rate against the predicted one.
#include <fmt/core.h>

#include <chrono>

#include "tenscope/tenscope.hpp"

int main(int argc, char** argv) try {
  using namespace tenscope;
  const double service_ms = argc > 1 ? std::stod(argv[1]) : 4;
  const CustomOp spin({.name = "spin",
                       .shape = [](std::span<const Shape> inputs) { return inputs[0]; },
                       .cpu =
                           [&](std::span<const OpInput>, const OpOutput& output) {
                             const auto end = std::chrono::steady_clock::now() +
                                              std::chrono::duration<double, std::milli>(service_ms);
                             while (std::chrono::steady_clock::now() < end) output.values[0] = 0;
                           }});
  const Model model("planted", [&](const Tensor& x) { return spin(x); }, {.threads = 1});
  const Report report =
      profile(model, {.iterations = argc > 2 ? std::stoi(argv[2]) : 1000,
                      .input = Tensor::zeros({1, 1}),
                      .budget = Budget{.latency_ms = 4 * service_ms},
                      .rates = {300 / service_ms, 600 / service_ms, 800 / service_ms}});
  fmt::print("load  mean wait ms  M/D/1 ms  ratio\n");
  for (const Result& result : report.results) {
    const Load& load = result.load.value();
    const double share = load.rate * service_ms / 1000;
    const double theory_ms = share * service_ms / (2 * (1 - share));
    fmt::print("{:3.0f}%  {:12.3f}  {:8.3f}  {:5.3f}\n", 100 * share, load.queue_ms.mean, theory_ms,
               load.queue_ms.mean / theory_ms);
  }
  const Load& load = report.results.at(0).load.value();
  fmt::print("highest rate for a p99 of {} ms: predicted {:.1f}, confirmed {:.1f}\n",
             4 * service_ms, load.predicted_max_rate.value(), load.max_rate.value());
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
