// How a sweep and its reports grow with a model's inputs, outputs and steps, and with its runs.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <iostream>

#include "tenscope/compare.hpp"
#include "tenscope/tenscope.hpp"

namespace {

using namespace tenscope;

/// As many steps, layers and outputs as `width`, from one input or from one each.
Model side_by_side(int width, bool input_each) {
  std::vector<ModelInput> declared;
  std::vector<std::string> names;
  for (int i = 0; i < width; ++i) {
    if (i == 0 || input_each) declared.push_back({fmt::format("x{}", i), DType::f32, {"batch", 8}});
    names.push_back(fmt::format("y{}", i));
  }
  const auto forward = [width](std::span<const Tensor> inputs) {
    std::vector<Tensor> outputs;
    for (int i = 0; i < width; ++i) {
      const std::string path = fmt::format("heads.{}", i);
      const LayerScope layer(path);
      outputs.push_back(relu(inputs[i % inputs.size()]));
    }
    return outputs;
  };
  return {"wide", declared, names, forward, {.threads = 1}};
}

struct Stopwatch {
  double ms() const {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
        .count();
  }
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
};

constexpr std::array kParts = {"one run", "one configuration of a sweep",
                               "analysis, every format and compare"};

std::array<double, kParts.size()> times_ms(int width, bool input_each) {
  // The first configuration pays for the ceilings too, which take as long for any model.
  Stopwatch configuration;
  double configuration_ms = 0;
  SweepOptions options{.batch_sizes = {1, 2}, .warmup = 2, .iterations = 11};
  options.on_result = [&](const Result&, const Tensor&) {
    configuration_ms = std::exchange(configuration, {}).ms();
  };
  Report report = profile(side_by_side(width, input_each), options);
  const Stopwatch formats;
  analyze(report);
  const Report saved = report_from_json(to_full_json(report));
  for (const auto format : {to_json, to_html, to_csv, to_ops_csv, to_trace}) format(report);
  to_text(report, {Breakdown::layer});
  to_markdown(report);
  to_text(compare({&report, 1}, {&saved, 1}));
  return {report.results.at(1).latency_ms.value().p50, configuration_ms, formats.ms()};
}

void print_ratios(bool input_each) {
  constexpr int kRounds = 5;
  std::array<std::vector<double>, kParts.size()> ratios;
  for (int round = 0; round < kRounds; ++round) {
    const auto few = times_ms(1'000, input_each);
    const auto many = times_ms(10'000, input_each);
    for (size_t part = 0; part < kParts.size(); ++part)
      ratios[part].push_back(many[part] / few[part]);
  }
  for (size_t part = 0; part < kParts.size(); ++part) {
    std::ranges::sort(ratios[part]);
    fmt::print("10,000 outputs over 1,000, {}, {}: {:.1f} ({:.1f} to {:.1f})\n",
               input_each ? "an input each" : "one input", kParts[part], ratios[part][kRounds / 2],
               ratios[part].front(), ratios[part].back());
  }
}

}  // namespace

int main() try {
  print_ratios(false);
  print_ratios(true);
  for (const int width : {1, 1'000, 10'000, 40'000}) {
    const Report report = profile(side_by_side(width, false));
    const auto megabytes = [](const std::string& text) {
      return static_cast<double>(text.size()) / 1e6;
    };
    fmt::print("{} outputs: {:.2f} us each in a run\n", width,
               1000 * report.results.at(0).latency_ms.value().p50 / width);
    fmt::print(
        "default report of {} outputs and {} runs: JSON {:.2f} MB, HTML {:.2f} MB, ops.csv {:.2f} "
        "MB\n",
        width, report.results.at(0).latency_ms.value().samples, megabytes(to_json(report)),
        megabytes(to_html(report)), megabytes(to_ops_csv(report)));
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
