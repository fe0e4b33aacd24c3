// Results are read after the int8 steps have been fused, so that looking at one changes nothing.
#include <fmt/format.h>

#include "optimize/rules.hpp"
#include "quantize/quantizer_rule.hpp"

namespace tenscope::detail {
namespace {

Tensor squares_of(const Tensor& x) {
  const LayerScope layer("error");
  return sum(x * x);
}

Tensor squares_of_difference(const Tensor& a, const Tensor& b) {
  const LayerScope layer("error");
  return squares_of(a - b);
}

Graph with_numbered_layers(Graph graph, std::span<const Int8Layer> layers, std::string_view side) {
  for (GraphNode& node : graph.nodes) node.origin.layer.clear();
  for (size_t i = 0; i < layers.size(); ++i) {
    graph.nodes[layers[i].node].origin.layer = fmt::format("{} {}", side, i);
  }
  return graph;
}

// The graph, with the float value of each numbered layer's result as its outputs.
Graph with_layer_results(const Graph& fused, size_t count) {
  std::vector<size_t> numbers;
  Graph exposed = rewrite(fused, [&](Rewriter& graph, const GraphNode& node) {
    const auto product = match<Int8ProductOp>(node);
    if (node.origin.layer.empty() || (!product && !match<AttentionOp>(node))) return Tensor();
    Tensor result = graph.emit(graph.mapped(node));
    numbers.push_back(std::stoul(node.origin.layer.substr(node.origin.layer.find(' '))));
    const LayerScope layer("error");
    graph.add_output(result.dtype() == DType::u8 ? dequantize(result, product.op->output) : result);
    return result;
  });
  std::vector<Tensor> outputs(count);
  for (size_t i = 0; i < count; ++i)
    outputs[numbers[i]] = exposed.outputs[fused.outputs.size() + i];
  exposed.outputs = std::move(outputs);
  drop_dead_ops(exposed);
  return exposed;
}

}  // namespace

Graph Quantizer::error_probe(const Graph& fused) const {
  const Graph graph = with_patches_as_rows(fused);
  const std::vector<Int8Layer> layers = active_layers(graph);
  const Graph in_int8 = with_layer_results(
      rewrite(quantized(with_numbered_layers(graph, layers, "int8"), layers), fuse_requantization),
      layers.size());

  // For each layer, its float result and the squares of the error that it adds by itself.
  const Graph numbered = with_numbered_layers(graph, layers, "float");
  Rule rule(*this, numbered, layers);
  Graph in_float = rewrite(numbered, [&](Rewriter& rewriter, const GraphNode& node) {
    if (node.origin.layer.empty()) return Tensor();
    Tensor exact = rewriter.emit(rewriter.mapped(node));
    const LayerScope layer("error");
    Tensor alone = rule(rewriter, node);
    rewriter.add_output(exact);
    rewriter.add_output(squares_of_difference(alone, exact));
    return exact;
  });
  in_float.outputs.erase(in_float.outputs.begin(),
                         in_float.outputs.begin() + std::ssize(graph.outputs));
  drop_dead_ops(in_float);
  for (GraphNode& node : in_float.nodes) {
    const auto attention = match<AttentionOp>(node);
    if (match<Int8ProductOp>(node) || (attention && attention.op->in_int8)) node.origin.layer = {};
  }

  return capture(graph.inputs, [&](Inputs inputs) {
    const std::vector<Tensor> rounded = replay(in_int8, inputs);
    const std::vector<Tensor> exact = replay(in_float, inputs);
    std::vector<Tensor> sums;
    for (size_t i = 0; i < layers.size(); ++i) {
      sums.insert(sums.end(), {squares_of(exact[2 * i]),
                               squares_of_difference(rounded[i], exact[2 * i]), exact[2 * i + 1]});
    }
    return sums;
  });
}

}  // namespace tenscope::detail
