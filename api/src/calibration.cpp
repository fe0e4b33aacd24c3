#include "calibration.hpp"

#include <fmt/format.h>

#include "tenscope/detail/rewriter.hpp"
#include "tenscope/error.hpp"
#include "value_histogram.hpp"

namespace tenscope::detail {
namespace {

// The outputs of the observing graph that a layer reads.
struct Observed {
  size_t input = 0;
  std::optional<size_t> residual;
};

// The graph with the operands of its calibrated layers as its outputs, channels last.
Graph observing(const Graph& fused, std::map<std::string, Observed>& observed, ScaleTable& table) {
  const Graph graph = with_patches_as_rows(fused);
  const std::vector<Int8Layer> layers = int8_layers(graph);
  table.weight_norm = weight_norm(graph, layers);
  std::map<std::pair<int, int>, size_t> outputs;
  Graph result = rewrite(graph, [&](Rewriter& rewriter, const GraphNode& node) {
    const auto layer = std::ranges::find(layers, rewriter.id_of(node), &Int8Layer::node);
    if (layer == layers.end() || !layer->calibrated) return Tensor();
    const auto output_for = [&](const Tensor& value) {
      const auto [entry, added] = outputs.try_emplace(
          {symbol_id(value), storage_as<Symbol>(value)->result()}, outputs.size());
      if (added) rewriter.add_output(rewriter.mapped(value).permute(channels_last()));
      return entry->second;
    };
    Observed& operands = observed[layer->name];
    operands.input = output_for(node.inputs[ProductOp::kX]);
    if (const Tensor& residual = node.inputs[ProductOp::kResidual]; symbol_id(residual) >= 0) {
      operands.residual = output_for(residual);
    }
    return Tensor();
  });
  result.outputs.erase(result.outputs.begin(), result.outputs.begin() + std::ssize(graph.outputs));
  drop_dead_ops(result);
  return result;
}

}  // namespace

bool needs_calibration(const Subject& subject, const Executor::Types& inputs) {
  bool needed = false;
  const GraphPass look = [&](const Graph& fused) {
    needed = std::ranges::any_of(int8_layers(with_patches_as_rows(fused)), &Int8Layer::calibrated);
    return fused;
  };
  subject.executor(look)->output_types(inputs);
  return needed;
}

ScaleTable calibrated_scales(const Subject& subject, const Dataset& samples) {
  if (ModelAccess::network(subject.model).quantized) {
    throw InvalidInput(
        fmt::format("{} is quantised already, and needs no scales", subject.model.name()));
  }
  ScaleTable table{subject.model.name()};
  std::map<std::string, Observed> observed;
  const auto executor =
      subject.executor([&](const Graph& fused) { return observing(fused, observed, table); });
  std::vector<Tensor> values = room_for_outputs(*executor, samples.types(subject.batch()));
  if (values.empty()) return table;

  table.samples = samples.size();
  std::vector<ValueHistogram> histograms;
  histograms.reserve(values.size());
  for (const Tensor& value : values) histograms.emplace_back(value.size(-1));
  for_each_batch(
      samples, subject.batch(), subject.stop, [&](Inputs inputs, int64_t first, int64_t count) {
        executor->run(inputs, values);
        for (size_t i = 0; i < values.size(); ++i) {
          const bool by_samples = values[i].size(0) == subject.batch();
          histograms[i].add((by_samples ? values[i].slice(0, 0, count) : values[i]).data());
          if (histograms[i].is_finite()) continue;
          throw InvalidInput(fmt::format("cannot calibrate {}: sample {} leads to NaN or infinity",
                                         subject.model.name(), first + 1));
        }
      });
  for (const auto& [name, operands] : observed) {
    LayerScales& scales = table.layers[name];
    scales.input = histograms[operands.input].best_quantization();
    scales.input_means = histograms[operands.input].channel_means();
    if (operands.residual) scales.residual = histograms[*operands.residual].best_quantization();
  }
  return table;
}

}  // namespace tenscope::detail
