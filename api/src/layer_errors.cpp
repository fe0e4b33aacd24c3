#include "layer_errors.hpp"

#include <fmt/format.h>

#include <cmath>

#include "scoring.hpp"
#include "tenscope/detail/quantizer.hpp"
#include "tenscope/profiler.hpp"

namespace tenscope::detail {
namespace {

constexpr int64_t kProbedSamples = 8;

// The least time of each step, summed by layer.
std::map<std::string, double> ms_by_layer(const Profiler& profiler) {
  std::map<std::string, double> times;
  for (const Result& result : profiler.report().results) {
    for (const OpStats& op : result.ops) times[op.layer] += op.time_ms.min;
  }
  return times;
}

}  // namespace

std::vector<LayerError> measure_layer_errors(const Subject& subject, const Int8Scales& scales,
                                             const Dataset& samples) {
  const Quantizer quantizer(ModelAccess::table(scales));
  std::vector<LayerError> layers;
  const auto executor = subject.executor([&](const Graph& fused) {
    for (const Int8Layer& layer : quantizer.active_layers(with_patches_as_rows(fused))) {
      layers.push_back({layer.name});
    }
    return quantizer.error_probe(fused);
  });
  const Dataset few = samples.split(kProbedSamples).first;
  std::vector<Tensor> outputs = room_for_outputs(*executor, few.types(subject.batch()));
  if (layers.empty()) return layers;

  std::vector<double> squares(outputs.size());
  const Profiler profiler({.max_events = 0});
  for_each_batch(few, subject.batch(), subject.stop, [&](Inputs inputs, int64_t first, int64_t) {
    // The first run loads the weights, and is not timed.
    if (first == 0) executor->run(inputs, outputs);
    const Profiler::Binding binding(profiler);
    executor->run(inputs, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) squares[i] += outputs[i].data()[0];
  });
  std::map<std::string, double> times = ms_by_layer(profiler);
  for (size_t i = 0; i < layers.size(); ++i) {
    const auto relative = [&](size_t k) {
      return squares[3 * i + k] == 0 ? 0 : std::sqrt(squares[3 * i + k] / squares[3 * i]);
    };
    layers[i].error = relative(1);
    layers[i].own_error = relative(2);
    layers[i].saved_ms = times[fmt::format("float {}", i)] - times[fmt::format("int8 {}", i)];
  }
  return layers;
}

Int8Scales within_accuracy_loss(const Subject& subject, const Int8Scales& scales,
                                std::vector<LayerError> layers, const Dataset& data,
                                double points) {
  // Errors add up as their squares do. No layer is taken to save less than a microsecond.
  std::ranges::stable_sort(layers, std::greater{}, [](const LayerError& layer) {
    const double ratio = layer.own_error * layer.own_error / std::max(layer.saved_ms, 1e-3);
    return std::isnan(ratio) ? HUGE_VAL : ratio;
  });
  const auto with_first = [&](size_t count) {
    std::vector<std::string> names = scales.float_layers();
    for (size_t i = 0; i < count; ++i) names.push_back(layers[i].name);
    return scales.with_float_layers(names);
  };
  const Network& network = ModelAccess::network(subject.model);
  const Scoring scoring{data, subject.batch(), subject.stop};
  const std::vector<int64_t> exact = scoring.classes(Model(network, {.threads = subject.threads}));
  const auto hits = [&](const std::vector<int64_t>& found) {
    double count = 0;
    for (int64_t i = 0; i < data.size(); ++i) {
      count += found[i] == (data.has_labels() ? data.label(i) : exact[i]) ? 1 : 0;
    }
    return count;
  };
  const auto suffices = [&](size_t count) {
    const Model model(
        network, {.precision = "int8", .threads = subject.threads, .scales = with_first(count)});
    return 100 * (hits(exact) - hits(scoring.classes(model))) <=
           points * static_cast<double>(data.size());
  };
  // By doubling, and then by halving the gap. With all layers in float nothing is lost.
  size_t untried = 0;
  size_t enough = 0;
  while (enough < layers.size() && !suffices(enough)) {
    untried = enough + 1;
    enough = std::min(std::max<size_t>(2 * enough, 1), layers.size());
  }
  while (untried < enough) {
    const size_t middle = (untried + enough) / 2;
    if (suffices(middle)) {
      enough = middle;
    } else {
      untried = middle + 1;
    }
  }
  return with_first(enough);
}

}  // namespace tenscope::detail
