#include <fmt/format.h>

#include <cmath>

#include "quantize/layers.hpp"
#include "quantize/quantizer_rule.hpp"
#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/text.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

std::pair<int, int> value_id(const Tensor& symbol) {
  return {symbol_id(symbol), storage_as<Symbol>(symbol)->result()};
}

[[noreturn]] void reject_scales(const ScaleTable& scales, std::string_view problem) {
  throw InvalidInput(fmt::format("the scales of {} do not suit this model: {}; calibrate again",
                                 in_quotes(scales.model), problem));
}

// Bounded pairs let x86 CPUs without VNNI multiply bytes, and cost a fraction of a bit. Every CPU
// gets them, so that all run the same model. A Winograd convolution multiplies 16-bit values, and
// would gain nothing.
bool wants_bounded_pairs(const Int8ProductOp& op, const Shape& weight) {
  return weight[1] % 2 == 0 && !(op.convolution && is_plain_3x3(*op.convolution, weight));
}

}  // namespace

Quantizer::Rule::Rule(const Quantizer& quantizer, const Graph& graph,
                      std::span<const Int8Layer> layers)
    : quantizer_(quantizer), graph_(graph) {
  for (const Int8Layer& layer : layers) {
    by_node_[layer.node] = &layer;
    if (!layer.calibrated) continue;
    eight_bit_.insert({layer.node, symbol_id(graph.nodes[layer.node].inputs[ProductOp::kX])});
  }
}

Tensor Quantizer::Rule::operator()(Rewriter& graph, const GraphNode& node) {
  const auto layer = by_node_.find(graph.id_of(node));
  if (layer == by_node_.end()) return {};
  const auto attention = match<AttentionOp>(node);
  if (!attention) return graph.emit(product_in_int8(graph, node, *layer->second));
  const auto op = std::make_shared<AttentionOp>(*attention.op);
  op->in_int8 = true;
  GraphNode step = graph.mapped(node);
  step.op = op;
  return graph.emit(std::move(step));
}

GraphNode Quantizer::Rule::product_in_int8(const Rewriter& graph, const GraphNode& node,
                                           const Int8Layer& layer) {
  using enum Int8ProductOp::MoreInput;
  const auto op = std::make_shared<Int8ProductOp>();
  op->activation = match<ProductOp>(node).op->activation;
  GraphNode product = graph.mapped(node);
  product.op = op;
  std::vector<Tensor>& inputs = product.inputs;
  inputs.resize(kInputs);
  const Tensor& x = node.inputs[ProductOp::kX];
  Tensor means;
  if (layer.calibrated) {
    const LayerScales& scales = scales_of(node, layer);
    op->convolution = match<Conv2dOp>(node).op->options;
    means = quantizer_.means_.at(layer.name);
    inputs[ProductOp::kX] = shared(graph, x, scales.input);
    inputs[kXScale] = scales.input.scale_constant();
    inputs[kXZero] = scales.input.zero_constant();
    if (const Tensor& residual = node.inputs[ProductOp::kResidual];
        scales.residual && is_eight_bit(residual)) {
      op->residual = *scales.residual;
      inputs[ProductOp::kResidual] = shared(graph, residual, op->residual);
    }
  } else {
    std::vector<Tensor>& rows = by_rows_[value_id(x)];
    if (rows.empty()) {
      rows = apply_all(std::make_shared<DynamicQuantizeOp>(true), {graph.mapped(x)}, {});
    }
    inputs[ProductOp::kX] = rows[0];
    inputs[kXScale] = rows[1];
    inputs[kXZero] = rows[2];
  }
  op->bounded_pairs = wants_bounded_pairs(*op, inputs[ProductOp::kWeight].shape());
  const std::vector<Tensor> weight =
      apply_all(std::make_shared<QuantizeWeightOp>(op->bounded_pairs),
                {inputs[ProductOp::kWeight], means}, {});
  inputs[ProductOp::kWeight] = weight[0];
  inputs[kWeightScale] = weight[1];
  if (Tensor& bias = inputs[ProductOp::kBias]; means.defined()) {
    bias = bias.defined() ? bias + weight[2] : weight[2];
  }
  return product;
}

const LayerScales& Quantizer::Rule::scales_of(const GraphNode& node, const Int8Layer& layer) const {
  const ScaleTable& table = *quantizer_.scales_;
  const auto found = table.layers.find(layer.name);
  if (found == table.layers.end()) reject_scales(table, "they lack " + in_quotes(layer.name));
  const int64_t channels = node.inputs[ProductOp::kX].size(1);
  if (const auto known = std::ssize(found->second.input_means); known != channels) {
    reject_scales(table, fmt::format("{} has {} input channels, not {}", in_quotes(layer.name),
                                     channels, known));
  }
  return found->second;
}

bool Quantizer::Rule::is_eight_bit(const Tensor& old) const {
  return symbol_id(old) >= 0 &&
         (eight_bit_.contains(symbol_id(old)) || eight_bit_.contains(source_node(graph_, old)));
}

const Tensor& Quantizer::Rule::shared(const Rewriter& graph, const Tensor& old,
                                      const Quantization& quantization) {
  Tensor& values = calibrated_[{value_id(old), quantization.scale, quantization.zero_point}];
  if (!values.defined()) values = quantize(graph.mapped(old), quantization);
  return values;
}

Quantizer::Quantizer(std::shared_ptr<const ScaleTable> scales) : scales_(std::move(scales)) {
  if (!scales_) return;
  for (const auto& [name, layer] : scales_->layers) {
    means_[name] = make_constant(
        {std::ssize(layer.input_means)},
        [means = layer.input_means](std::span<float> to) { std::ranges::copy(means, to.begin()); });
  }
}

std::vector<Int8Layer> Quantizer::active_layers(const Graph& graph) const {
  std::vector<Int8Layer> layers = int8_layers(graph);
  if (!scales_) {
    if (std::ranges::none_of(layers, &Int8Layer::calibrated)) return layers;
    throw InvalidInput(
        "int8 convolutions need scales: set ModelOptions::scales from Int8Scales::calibrate or "
        "Int8Scales::load");
  }
  if (!weights_checked_) {
    const double norm = weight_norm(graph, layers);
    if (!(std::abs(norm - scales_->weight_norm) <= 1e-5 * norm)) {
      reject_scales(*scales_, "they were made with other weights");
    }
    const std::vector<Int8Layer> all = candidate_layers(graph);
    for (const std::string& name : scales_->float_layers) {
      if (std::ranges::count(all, name, &Int8Layer::name) == 0)
        reject_scales(*scales_, "it has no layer " + in_quotes(name));
    }
    weights_checked_ = true;
  }
  std::erase_if(layers,
                [&](const Int8Layer& layer) { return scales_->float_layers.contains(layer.name); });
  return layers;
}

Graph Quantizer::quantized(const Graph& graph, std::span<const Int8Layer> layers) const {
  return rewrite(graph, Rule(*this, graph, layers));
}

Graph Quantizer::operator()(const Graph& fused) const {
  const Graph graph = with_patches_as_rows(fused);
  return quantized(graph, active_layers(graph));
}

}  // namespace tenscope::detail
