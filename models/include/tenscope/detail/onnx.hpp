// Models from ONNX files.
#pragma once

#include <filesystem>

#include "tenscope/custom_op.hpp"
#include "tenscope/detail/network.hpp"

namespace tenscope::detail {

/// Whether a model's name is the path of an ONNX file.
bool is_onnx_path(std::string_view name);

/// Checks the file and that each of its ops is supported, but reads no large tensor. The network is
/// named after the file. Throws `InvalidInput`.
Network import_onnx(const std::filesystem::path& path, const CustomNodes& custom = {});

}  // namespace tenscope::detail
