#pragma once

#include "tenscope/detail/onnx.hpp"

namespace tenscope::detail {

/// The ResNet or ViT in the folder's checkpoint, or else its ONNX file, under the folder's name.
Network make_folder_network(const std::filesystem::path& folder, const CustomNodes& custom);

}  // namespace tenscope::detail
