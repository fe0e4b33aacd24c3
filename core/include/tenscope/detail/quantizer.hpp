// Turns the float products of a graph into int8 ones. docs/int8.md describes the scheme.
#pragma once

#include <atomic>
#include <map>
#include <set>

#include "tenscope/detail/graph.hpp"
#include "tenscope/detail/ops/quantized.hpp"

namespace tenscope::detail {

/// What calibration found for a convolution.
struct LayerScales {
  Quantization input;
  std::optional<Quantization> residual;
  /// For bias correction, one for each input channel.
  std::vector<float> input_means;
};

struct ScaleTable {
  std::string model;
  int64_t samples = 0;
  /// As `weight_norm` gives it.
  double weight_norm = 0;
  std::map<std::string, LayerScales> layers;
  /// Those that stay in float for their accuracy.
  std::set<std::string> float_layers;
};

/// A step that is faster in int8.
struct Int8Layer {
  /// Its layer's path, with "#2" and so on after the first step of that layer. Neither this nor the
  /// list of layers depends on the batch size.
  std::string name;
  int node = 0;
  /// Whether it needs scales. The others find theirs as they run.
  bool calibrated = false;
  bool gains = true;
};

/// The graph in which layers are listed: `fused`, with each convolution that cuts its image into
/// patches as a linear layer, which needs no calibration.
Graph with_patches_as_rows(const Graph& fused);

std::vector<Int8Layer> int8_layers(const Graph& graph);

/// The sum of the squares of the first and last of the layers' weights, which tells one
/// checkpoint from another.
double weight_norm(const Graph& graph, std::span<const Int8Layer> layers);

/// One serves all the plans of a model, so that they share their weights. Thread-safe.
class Quantizer {
 public:
  /// `scales` may be null if no layer is calibrated.
  explicit Quantizer(std::shared_ptr<const ScaleTable> scales);

  /// A `GraphPass`. Throws `InvalidInput` if the scales are missing or are another model's.
  Graph operator()(const Graph& fused) const;

  /// A `GraphPass` that gives a graph for measuring. It runs the model in float and in int8, and
  /// each layer in int8 on the float model's values too. For each layer that is not left in float,
  /// in order, its outputs are the sums of squares of the float result and of those two errors.
  /// The steps of layer i have the layer names "float i" and "int8 i".
  Graph error_probe(const Graph& fused) const;

  /// Of a graph from `with_patches_as_rows`, without those that are left in float.
  std::vector<Int8Layer> active_layers(const Graph& graph) const;

 private:
  class Rule;
  Graph quantized(const Graph& graph, std::span<const Int8Layer> layers) const;

  std::shared_ptr<const ScaleTable> scales_;
  std::map<std::string, Tensor> means_;
  mutable std::atomic<bool> weights_checked_ = false;
};

/// The layers of an optimised graph whose weights are 8-bit values, but that compute in float.
std::vector<std::string> float_fallbacks(const Graph& graph);

}  // namespace tenscope::detail
