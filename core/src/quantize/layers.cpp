// Which steps of a graph become int8. No choice depends on the CPU or on the batch size, so that
// neither changes an answer.
#include "quantize/layers.hpp"

#include <fmt/format.h>

#include "optimize/dequantized.hpp"
#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/ops/movement.hpp"
#include "tenscope/detail/ops/reduction.hpp"
#include "tenscope/detail/ops/view.hpp"
#include "tenscope/detail/quantizer.hpp"
#include "tenscope/detail/rewriter.hpp"

namespace tenscope::detail {
namespace {

// With fewer channels on either side, quantising the input takes longer than the product saves.
constexpr int64_t kLeastChannels = 8;
// Beyond this many terms, a sum of 255 * 127 could pass 32 bits.
constexpr int64_t kMostDepth = 65536;
// Attention quantises and packs its keys and values at each run, which takes queries to repay.
constexpr int64_t kLeastQueries = 16;

bool is_dequantized(const Graph& graph, Tensor value) {
  while (symbol_id(value) >= 0 && match<ViewOp>(graph.nodes[symbol_id(value)])) {
    value = graph.nodes[symbol_id(value)].inputs[0];
  }
  if (symbol_id(value) < 0) return is_dequantized_weight(value);
  return static_cast<bool>(match<DequantizeOp>(graph.nodes[symbol_id(value)]));
}

int64_t depth_of(const Shape& weight) { return sub_shape(weight, 1, weight.rank()).elements(); }

bool has_float_weights(const Graph& graph, const GraphNode& node) {
  if (!match<Conv2dOp>(node) && !match<LinearOp>(node)) return false;
  const Tensor& weight = node.inputs[ProductOp::kWeight];
  const Tensor& bias = node.inputs[ProductOp::kBias];
  return symbol_id(node.inputs[ProductOp::kX]) >= 0 && is_constant(weight) &&
         (!bias.defined() || is_constant(bias)) && weight.dtype() == DType::f32 &&
         node.inputs[ProductOp::kX].dtype() == DType::f32 && node.output().shape.elements() > 0 &&
         depth_of(weight.shape()) <= kMostDepth && !is_dequantized(graph, weight);
}

bool is_wide_product(const Graph& graph, const GraphNode& node) {
  if (!has_float_weights(graph, node)) return false;
  const auto conv = match<Conv2dOp>(node);
  const Shape& weight = node.inputs[ProductOp::kWeight].shape();
  return weight[0] / (conv ? conv.op->options.groups : 1) >= kLeastChannels &&
         depth_of(weight) >= kLeastChannels;
}

bool is_wide_convolution(const Graph& graph, int id) {
  return id >= 0 && match<Conv2dOp>(graph.nodes[id]) && is_wide_product(graph, graph.nodes[id]);
}

bool is_long_attention(const GraphNode& node) {
  return match<AttentionOp>(node) && node.output().dtype == DType::f32 &&
         node.output().shape[2] >= kLeastQueries && node.inputs[0].size(3) >= kLeastChannels &&
         std::max(node.inputs[1].size(2), node.inputs[1].size(3)) <= kMostDepth;
}

Tensor patches_as_rows(Rewriter& graph, const GraphNode& node) {
  const Conv2dOptions& options = match<Conv2dOp>(node).op->options;
  const Shape& x = node.inputs[ProductOp::kX].shape();
  const Shape& out = node.output().shape;
  const Shape& weight = node.inputs[ProductOp::kWeight].shape();
  const Size2d patch(weight[2], weight[3]);
  if (options.stride != patch || patch == 1 || options.padding != 0 || options.dilation != 1 ||
      options.groups != 1) {
    return {};
  }
  const auto op = std::make_shared<LinearOp>();
  op->activation = match<Conv2dOp>(node).op->activation;
  GraphNode product = graph.mapped(node);
  product.op = op;
  // An image is planar, and a deeper layer's input has its channels last.
  const bool planar = x[1] < kLeastChannels;
  Tensor& rows = product.inputs[ProductOp::kX];
  rows = rows.slice(2, 0, out[2] * patch.height)
             .slice(3, 0, out[3] * patch.width)
             .reshape({x[0], x[1], out[2], patch.height, out[3], patch.width})
             .permute(planar ? Shape{0, 2, 4, 1, 3, 5} : Shape{0, 2, 4, 3, 5, 1})
             .flatten(3);
  Tensor& filters = product.inputs[ProductOp::kWeight];
  filters = (planar ? filters : filters.permute(channels_last())).flatten(1);
  if (Tensor& residual = product.inputs[ProductOp::kResidual]; residual.defined())
    residual = residual.permute(channels_last());
  product.results = op->infer(product.inputs);
  return graph.emit(std::move(product)).permute({0, 3, 1, 2});
}

}  // namespace

int source_node(const Graph& graph, Tensor value) {
  for (int id = symbol_id(value); id >= 0; id = symbol_id(value)) {
    const GraphNode& node = graph.nodes[id];
    const auto pool = match<Pool2dOp>(node);
    if (!match<PadOp>(node) && !(pool && pool.op->reduction == Reduction::max)) return id;
    value = node.inputs[0];
  }
  return -1;
}

Graph with_patches_as_rows(const Graph& fused) {
  return rewrite(fused, [&](Rewriter& graph, const GraphNode& node) {
    const bool applies = is_wide_convolution(fused, graph.id_of(node)) &&
                         !is_wide_convolution(fused, source_node(fused, node.inputs[0]));
    return applies ? patches_as_rows(graph, node) : Tensor();
  });
}

std::vector<Int8Layer> candidate_layers(const Graph& graph) {
  const auto nodes = static_cast<int>(graph.nodes.size());
  std::set<int> feed_wide_convolutions;
  for (int id = 0; id < nodes; ++id) {
    if (!is_wide_convolution(graph, id)) continue;
    feed_wide_convolutions.insert(source_node(graph, graph.nodes[id].inputs[ProductOp::kX]));
  }
  std::vector<Int8Layer> layers;
  std::map<std::string, int> steps_in_layer;
  for (int id = 0; id < nodes; ++id) {
    const GraphNode& node = graph.nodes[id];
    const bool is_convolution = match<Conv2dOp>(node) && has_float_weights(graph, node);
    if (!is_convolution && !match<AttentionOp>(node) && !is_wide_product(graph, node)) continue;
    std::string name = node.origin.layer.empty() ? node.origin.kind : node.origin.layer;
    if (const int count = ++steps_in_layer[name]; count > 1) name += fmt::format("#{}", count);
    // A narrow convolution, such as a depthwise one, gains only beside one that is int8 anyway.
    const bool gains =
        is_wide_product(graph, node) || is_long_attention(node) ||
        (is_convolution && (feed_wide_convolutions.contains(id) ||
                            is_wide_convolution(graph, source_node(graph, node.inputs[0]))));
    layers.push_back({std::move(name), id, is_convolution, gains});
  }
  return layers;
}

std::vector<Int8Layer> int8_layers(const Graph& graph) {
  std::vector<Int8Layer> layers = candidate_layers(graph);
  std::erase_if(layers, [](const Int8Layer& layer) { return !layer.gains; });
  return layers;
}

double weight_norm(const Graph& graph, std::span<const Int8Layer> layers) {
  std::vector<Tensor> weights;
  for (const Int8Layer& layer : layers) {
    const GraphNode& node = graph.nodes[layer.node];
    if (match<ProductOp>(node)) weights.push_back(node.inputs[ProductOp::kWeight]);
  }
  if (weights.empty()) return 0;
  double squares = 0;
  for (const Tensor& weight : {weights.front(), weights.back()}) {
    for (const double value : weight.to_vector()) squares += value * value;
  }
  return squares;
}

std::vector<std::string> float_fallbacks(const Graph& graph) {
  std::vector<std::string> names;
  for (const GraphNode& node : graph.nodes) {
    if (!node.op || node.inputs.size() < 2 || match<Int8ProductOp>(node) || node.cost().macs == 0) {
      continue;
    }
    if (!is_dequantized(graph, node.inputs[1])) continue;
    names.push_back(node.origin.layer.empty() ? node.origin.kind : node.origin.layer);
  }
  return names;
}

}  // namespace tenscope::detail
