// Models by name: the built-in ones, ONNX files and model folders.
#include <fmt/format.h>

#include "tenscope/detail/graph.hpp"
#include "tenscope/detail/model_folder.hpp"
#include "tenscope/error.hpp"
#include "tenscope/model.hpp"

namespace tenscope {
namespace {

using namespace detail;

bool is_folder(std::string_view name) {
  std::error_code absent;
  return std::filesystem::is_directory(name, absent);
}

bool looks_like_a_model(const std::filesystem::path& folder) {
  std::error_code absent;
  return std::ranges::any_of(
      std::array{"config.json", "model.safetensors", "model.onnx"},
      [&](const char* file) { return std::filesystem::exists(folder / file, absent); });
}

bool is_built_in(std::string_view name) {
  try {
    canonical_network_name(name);
    return true;
  } catch (const InvalidInput&) {
    return false;
  }
}

// A folder may be named like a built-in model. The usual spelling then means the built-in one, and
// any other spelling means the folder, if it holds a model.
bool names_a_folder(std::string_view name) {
  return is_folder(name) &&
         (!is_built_in(name) || (canonical_network_name(name) != name && looks_like_a_model(name)));
}

std::string built_in_name(std::string_view name) {
  if (is_built_in(name) || name.find('/') == std::string_view::npos) {
    return canonical_network_name(name);
  }
  std::error_code absent;
  throw InvalidInput(
      std::filesystem::exists(name, absent)
          ? fmt::format("{}: is no .onnx file; for a checkpoint, give its folder", name)
          : fmt::format("{}: there is no such folder; a model must be downloaded first", name));
}

Network built_in_network(std::string_view name, const ModelOptions& options) {
  Network network = make_network(built_in_name(name), {options.weights, options.seed});
  if (options.weights.empty() && is_folder(name) && looks_like_a_model(name)) {
    network.warnings.push_back(fmt::format(
        "This is the built-in {0}, with random weights. For the folder of that name, give ./{0}.",
        name));
  }
  network.source = network.name;
  return network;
}

Network named_network(std::string_view name, const ModelOptions& options) {
  const bool folder = names_a_folder(name) && (options.weights.empty() || !is_built_in(name));
  if (!folder && !is_onnx_path(name)) return built_in_network(name, options);
  if (!options.weights.empty()) {
    throw InvalidInput(fmt::format("{}: {} brings its own weights", name,
                                   folder ? "a model folder" : "an ONNX model"));
  }
  Network network = folder ? make_folder_network(name, options.custom_ops)
                           : import_onnx(name, options.custom_ops);
  network.source = name;
  return network;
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
  Network network = named_network(name, options);
  if (network.files.empty() && !options.custom_ops.empty()) {
    throw InvalidInput(fmt::format("{} is no ONNX model, so it has no node for a custom op", name));
  }
  return {std::move(network), options};
}

std::string canonical_model_name(std::string_view name) {
  return is_onnx_path(name) || names_a_folder(name) ? std::string(name) : built_in_name(name);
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
