#pragma once

#include "onnx/model_file.hpp"
#include "tenscope/detail/graph.hpp"

namespace tenscope::detail::onnx {

/// The model in the runtime's ops, simplified, for inputs of these types. Whatever depends only on
/// constants and shapes is a constant. An error names the file and the node.
Graph lower_model(const ModelFile& model, const std::vector<TensorType>& inputs);

}  // namespace tenscope::detail::onnx
