// Models by name: the built-in ones, and ONNX files.
#include <fmt/format.h>

#include "tenscope/detail/graph.hpp"
#include "tenscope/detail/onnx.hpp"
#include "tenscope/error.hpp"
#include "tenscope/model.hpp"

namespace tenscope {
namespace {

using namespace detail;

Network imported_network(const std::filesystem::path& path, const ModelOptions& options) {
  if (!options.weights.empty()) {
    throw InvalidInput(fmt::format("{}: an ONNX model brings its own weights", path.string()));
  }
  return import_onnx(path);
}

int64_t flops_per_image(const Network& network) {
  const Size2d size = network.preprocessing.size;
  const Graph graph = capture({{DType::f32, {1, 3, size.height, size.width}}}, network.forward);
  int64_t macs = 0;
  for (const GraphNode& node : graph.nodes) macs += node.op ? node.cost().macs : 0;
  return 2 * macs;
}

}  // namespace

Model load_model(std::string_view name, const ModelOptions& options) {
  if (is_onnx_path(name)) return {imported_network(name, options), options};
  return {make_network(name, {options.weights, options.seed}), options};
}

std::string canonical_model_name(std::string_view name) {
  return is_onnx_path(name) ? std::string(name) : canonical_network_name(name);
}

std::vector<BuiltInModel> list_models() {
  std::vector<BuiltInModel> models;
  for (const NetworkInfo& info : list_networks()) {
    const Network network = make_network(info.name);
    models.push_back({network.name, std::string(info.description), network.parameters,
                      flops_per_image(network)});
  }
  return models;
}

}  // namespace tenscope
