#include "tenscope/detail/scales_file.hpp"

#include <fmt/format.h>

#include <cmath>

#include "json.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

constexpr std::string_view kScalesFormat = "tenscope scales";
constexpr int kScalesVersion = 1;

// Floats are written as the doubles that they equal, so that reading them rounds only once.
std::string quantization_json(const Quantization& quantization) {
  return fmt::format(R"({{"scale": {}, "zero_point": {}}})", double{quantization.scale},
                     quantization.zero_point);
}

Quantization read_quantization(const Json& json) {
  const auto scale = static_cast<float>(json["scale"].positive_number());
  if (!std::isnormal(scale)) json["scale"].reject("must be at least 1.2e-38");
  return {scale, static_cast<int32_t>(json["zero_point"].integer(0, 255))};
}

}  // namespace

std::string scales_as_json(const ScaleTable& table) {
  std::vector<std::string> in_float;
  in_float.reserve(table.float_layers.size());
  for (const std::string& name : table.float_layers) in_float.push_back(json_string(name));
  std::vector<std::string> layers;
  for (const auto& [name, layer] : table.layers) {
    const std::vector<double> means(layer.input_means.begin(), layer.input_means.end());
    layers.push_back(fmt::format(R"(    {}: {{"input": {}, "residual": {}, "input_means": [{}]}})",
                                 json_string(name), quantization_json(layer.input),
                                 layer.residual ? quantization_json(*layer.residual) : "null",
                                 fmt::join(means, ",")));
  }
  return fmt::format(R"({{
  "format": "{}",
  "version": {},
  "model": {},
  "samples": {},
  "weight_norm": {},
  "float_layers": [{}],
  "layers": {{
{}
  }}
}}
)",
                     kScalesFormat, kScalesVersion, json_string(table.model), table.samples,
                     table.weight_norm, fmt::join(in_float, ", "), fmt::join(layers, ",\n"));
}

ScaleTable read_scales(const std::filesystem::path& path) {
  const Json json = Json::read(path);
  if (json["format"].spelling() != json_string(kScalesFormat)) {
    throw InvalidInput(fmt::format("{}: is not a file of scales", path.string()));
  }
  if (json["version"].integer(1) > kScalesVersion) {
    json["version"].reject(
        fmt::format("this release reads up to {}; upgrade tenscope", kScalesVersion));
  }
  ScaleTable table{json["model"].text(), json["samples"].integer(), json["weight_norm"].number()};
  for (const Json& name : json["float_layers"].items()) table.float_layers.insert(name.text());
  for (const auto& [name, entry] : json["layers"].members()) {
    LayerScales& layer = table.layers[name];
    layer.input = read_quantization(entry["input"]);
    if (const Json residual = entry["residual"]) layer.residual = read_quantization(residual);
    for (const Json& mean : entry["input_means"].items()) {
      layer.input_means.push_back(static_cast<float>(mean.number()));
    }
  }
  return table;
}

}  // namespace tenscope::detail
