// Tensors in safetensors files, such as a model's inputs and outputs.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tenscope/tensor.hpp"

namespace tenscope {

/// One tensor of a file. I8, U8, I32, I64 and BOOL keep their types, and floats become f32. If
/// there is none of that name, the error lists those there are.
Tensor load_tensor(const std::filesystem::path& path, std::string_view name);
/// The same for several, in their order. The header is read once.
std::vector<Tensor> load_tensors(const std::filesystem::path& path,
                                 const std::vector<std::string>& names);

/// The bytes of a file that holds `tensors`, those of floating-point types as F32.
std::string serialize_safetensors(const std::vector<std::pair<std::string, Tensor>>& tensors);

}  // namespace tenscope
