#pragma once

#include "onnx/model_file.hpp"
#include "tenscope/detail/stage.hpp"

namespace tenscope::detail::onnx {

/// The model in the runtime's ops, simplified, for inputs of these types. Whatever depends only on
/// constants and shapes is a constant. An error names the file and the node.
///
/// A node that needs to know a value which depends on data waits for a later stage, and so do the
/// nodes that depend on it. All others are in this one.
Stage lower_model(const std::shared_ptr<const ModelFile>& model,
                  const std::vector<TensorType>& inputs);

}  // namespace tenscope::detail::onnx
