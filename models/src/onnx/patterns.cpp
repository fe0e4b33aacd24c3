#include "onnx/patterns.hpp"

namespace tenscope::detail::onnx {

Graph recognise_functions(const Graph& graph) {
  return rewritten(graph, [](const Rewriting& rewriting, const Call& node, int /*id*/) {
    for (const auto pattern : {as_activation, as_layer_norm, as_attention}) {
      if (Tensor fused = pattern(rewriting, node); fused.defined()) return fused;
    }
    return Tensor();
  });
}

}  // namespace tenscope::detail::onnx
