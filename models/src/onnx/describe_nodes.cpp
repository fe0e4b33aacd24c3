// The layer that a node came from, as each exporter records it, and the inputs that feed it.
#include <algorithm>
#include <bitset>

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
  const std::vector<std::string_view> scopes = enclosing_scopes(node.modules);
  if (scopes.empty() || scopes.back().starts_with("_empty_nn_module_stack")) return {};
  return std::string(scopes.back().substr(0, scopes.back().find(": ")));
}

// The dynamo exporter notes a convolution into which it folded a batch norm as that batch norm, or
// gives it no module and a name such as "node_Conv_252". The weight's name holds the layer still.
std::string layer_path(const Node& node) {
  constexpr std::string_view kWeight = ".weight";
  const bool is_nameless =
      node.modules.empty() && (node.name.empty() || node.name.starts_with("node_"));
  if (node.inputs.size() > 1 && node.inputs[1].name.ends_with(kWeight) &&
      (is_nameless || (node.op.starts_with("Conv") && !node.modules.empty()))) {
    return node.inputs[1].name.substr(0, node.inputs[1].name.size() - kWeight.size());
  }
  return node.modules.empty() ? from_node_name(node.name) : from_modules(node);
}

// Which of the model's first inputs a value depends on.
using Feeders = std::bitset<64>;

std::string operands_of(const Node& node, const Feeders& feeders, const ModelFile& model) {
  std::vector<std::string> read;
  std::vector<std::string> inputs;
  for (const Link& input : node.inputs) {
    if (input.value >= 0) read.push_back(input.name);
  }
  for (size_t i = 0; i < std::min(feeders.size(), model.inputs.size()); ++i) {
    if (feeders[i]) inputs.push_back(model.inputs[i].name);
  }
  if (read.empty()) return {};
  if (inputs.empty()) return fmt::format(" (it reads {})", some_in_quotes(read));
  return fmt::format(" (it reads {}, and depends on the input{} {})", some_in_quotes(read),
                     inputs.size() > 1 ? "s" : "", some_in_quotes(inputs));
}

// `feeders` are those of the graph's values, as far as no node of it gives them.
void describe_body(Body& graph, std::vector<Feeders> feeders, const ModelFile& model) {
  for (Node& node : graph.nodes) {
    Feeders own;
    for (const int value : node.reads) own |= value >= 0 ? feeders[value] : Feeders();
    for (const Link& output : node.outputs) {
      if (output.value >= 0) feeders[output.value] = own;
    }
    node.layer = escaped(layer_path(node));
    node.source = std::make_shared<ImportedNode>(ImportedNode{
        escaped(node.name.empty() ? node.outputs[0].name : node.name), node.op,
        fmt::format("{}: node {} ({}): ", model.files[0].string(), node.label(), node.op),
        operands_of(node, own, model)});
    for (const Attribute& attribute : node.attributes) {
      if (!attribute.graph) continue;
      describe_body(*attribute.graph, std::vector(attribute.graph->values, own), model);
    }
  }
}

}  // namespace

void describe_nodes(ModelFile& model) {
  std::vector<Feeders> feeders(model.values);
  for (size_t i = 0; i < std::min(Feeders().size(), model.inputs.size()); ++i) feeders[i].set(i);
  describe_body(model, std::move(feeders), model);
}

}  // namespace tenscope::detail::onnx
