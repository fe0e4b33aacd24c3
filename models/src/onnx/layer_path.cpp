// The layer that a node came from, as each exporter records it.
#include <algorithm>

#include "onnx/errors.hpp"
#include "onnx/model_file.hpp"

namespace tenscope::detail::onnx {
namespace {

// The parts before the last slash, without the empty ones.
std::vector<std::string_view> enclosing_scopes(std::string_view path) {
  std::vector<std::string_view> scopes;
  for (size_t end = 0; (end = path.find('/')) != std::string_view::npos;
       path.remove_prefix(end + 1)) {
    if (end > 0) scopes.push_back(path.substr(0, end));
  }
  return scopes;
}

// "/layer1/layer1.0/conv1/Conv". A member of a list repeats the list's name.
std::string from_node_name(std::string_view name) {
  if (name.find('/') == std::string_view::npos) return std::string(name);
  std::string path;
  std::string_view outer;
  for (const std::string_view scope : enclosing_scopes(name)) {
    if (!outer.empty() && scope.starts_with(outer) && scope.substr(outer.size()).starts_with('.')) {
      path += scope.substr(outer.size());
    } else {
      path.append(path.empty() ? "" : ".").append(scope);
    }
    outer = scope;
  }
  return path;
}

// ": ResNet/layer1: Sequential/layer1.0: Bottleneck/add: aten.add.Tensor"
std::string from_modules(const Node& node) {
  // A convolution into which the exporter folded a batch norm is noted as that batch norm.
  constexpr std::string_view kWeight = ".weight";
  if (node.op == "Conv" && node.inputs.size() > 1 && node.inputs[1].name.ends_with(kWeight)) {
    return node.inputs[1].name.substr(0, node.inputs[1].name.size() - kWeight.size());
  }
  const std::vector<std::string_view> scopes = enclosing_scopes(node.modules);
  if (scopes.empty() || scopes.back().starts_with("_empty_nn_module_stack")) return {};
  return std::string(scopes.back().substr(0, scopes.back().find(": ")));
}

}  // namespace

std::string layer_path(const Node& node) {
  return escaped(node.modules.empty() ? from_node_name(node.name) : from_modules(node));
}

}  // namespace tenscope::detail::onnx
