// A user's ops in place of nodes.
#include <set>

#include "onnx/errors.hpp"
#include "onnx/operators.hpp"

namespace tenscope::detail::onnx {
namespace {

NodeAttributes attributes_of(const Node& node) {
  using enum Attribute::Kind;
  NodeAttributes all;
  for (const Attribute& attribute : node.attributes) {
    if (attribute.kind == integer || attribute.kind == integers) {
      all.integers[attribute.name] = attribute.integers;
    } else if (attribute.kind == real || attribute.kind == reals) {
      all.floats[attribute.name] = attribute.reals;
    } else if (attribute.kind == text) {
      all.strings[attribute.name] = attribute.text;
    } else {
      refuse("node {}: a custom op gets numbers and strings, but the attribute {} is neither",
             node.label(), in_quotes(attribute.name));
    }
  }
  return all;
}

CustomOp op_for(const Node& node, const CustomNode& custom) {
  if (node.outputs.size() != 1) {
    refuse("node {} has {} outputs, but a custom op gives one", node.label(), node.outputs.size());
  }
  if (!custom.op) return custom.make(attributes_of(node));
  if (!node.attributes.empty()) {
    refuse(
        "node {} has the attribute {}, which its custom op would not see; give a function from "
        "NodeAttributes to the op",
        node.label(), in_quotes(node.attributes[0].name));
  }
  return *custom.op;
}

void assign_in(Body& graph, const CustomNodes& custom, std::set<std::string>& unused) {
  for (Node& node : graph.nodes) {
    auto entry = node.name.empty() ? custom.end() : custom.find(node.name);
    if (entry == custom.end()) entry = custom.find(node.op);
    if (entry != custom.end()) {
      node.custom = op_for(node, entry->second);
      unused.erase(entry->first);
    }
    for (const Attribute& attribute : node.attributes) {
      if (attribute.graph) assign_in(*attribute.graph, custom, unused);
    }
  }
}

Results lower_custom(const NodeCall& call) {
  std::vector<Tensor> inputs;
  inputs.reserve(call.input_count());
  for (size_t i = 0; i < call.input_count(); ++i) inputs.push_back(call[i]);
  return call.node().custom.value()(inputs);
}

}  // namespace

std::vector<std::string> assign_custom_ops(ModelFile& model, const CustomNodes& custom) {
  std::set<std::string> unused;
  for (const auto& entry : custom) unused.insert(entry.first);
  assign_in(model, custom, unused);
  return {unused.begin(), unused.end()};
}

const Operator& custom_operator() {
  static constexpr Operator kCustom{"", lower_custom, 0, Operator::Takes::floats, Operator::kMany};
  return kCustom;
}

}  // namespace tenscope::detail::onnx
