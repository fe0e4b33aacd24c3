#pragma once

#include "tenscope/detail/quantizer.hpp"
#include "tenscope/detail/rewriter.hpp"

namespace tenscope::detail {

/// Makes the int8 steps of one graph. Layers that read one value share its quantisation.
class Quantizer::Rule {
 public:
  Rule(const Quantizer& quantizer, const Graph& graph, std::span<const Int8Layer> layers);

  /// The float result of the node in int8, or nothing if it is none of the layers.
  Tensor operator()(Rewriter& graph, const GraphNode& node);

 private:
  GraphNode product_in_int8(const Rewriter& graph, const GraphNode& node, const Int8Layer& layer);
  const LayerScales& scales_of(const GraphNode& node, const Int8Layer& layer) const;
  bool is_eight_bit(const Tensor& old) const;
  const Tensor& shared(const Rewriter& graph, const Tensor& old, const Quantization& quantization);

  const Quantizer& quantizer_;
  const Graph& graph_;
  std::map<int, const Int8Layer*> by_node_;
  /// The nodes that give or feed a calibrated layer.
  std::set<int> eight_bit_;
  /// By the id and the result of an old symbol.
  using Value = std::pair<int, int>;
  std::map<std::tuple<Value, float, int32_t>, Tensor> calibrated_;
  std::map<Value, std::vector<Tensor>> by_rows_;
};

}  // namespace tenscope::detail
