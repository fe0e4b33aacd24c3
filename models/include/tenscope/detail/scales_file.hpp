// The JSON file that keeps what calibration found. docs/int8.md has the format.
#pragma once

#include <filesystem>

#include "tenscope/detail/quantizer.hpp"

namespace tenscope::detail {

std::string scales_as_json(const ScaleTable& table);

/// Throws `InvalidInput`, naming the file and the key.
ScaleTable read_scales(const std::filesystem::path& path);

}  // namespace tenscope::detail
