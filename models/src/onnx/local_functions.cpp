// Each call of one of the model's own functions becomes a copy of that function's nodes.
#include <unordered_map>

#include "onnx/errors.hpp"
#include "onnx/model_file.hpp"

namespace tenscope::detail::onnx {
namespace {

// What one call makes of the names and attributes in its function.
class CallSite {
 public:
  CallSite(const Node& caller, const LocalFunction& function, int64_t serial)
      : caller_(caller), function_(function), suffix_(fmt::format(" in call {}", serial)) {
    if (caller.inputs.size() > function.inputs.size() ||
        caller.outputs.size() > function.outputs.size()) {
      refuse("node {} has more inputs or outputs than its function {}", caller.label(),
             escaped(caller.op));
    }
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      arguments_[function.inputs[i].name] = i < caller.inputs.size() ? caller.inputs[i].name : "";
    }
  }

  std::vector<Node> nodes() const {
    std::vector<Node> nodes = function_.nodes;
    for (Node& node : nodes) specialize(node);
    for (size_t i = 0; i < caller_.outputs.size(); ++i) {
      if (caller_.outputs[i].name.empty()) continue;
      nodes.push_back({.name = caller_.name,
                       .op = "Identity",
                       .inputs = {{renamed(function_.outputs[i].name)}},
                       .outputs = {caller_.outputs[i]}});
    }
    return nodes;
  }

 private:
  std::string renamed(const std::string& name) const {
    const auto argument = arguments_.find(name);
    return argument != arguments_.end() ? argument->second : name.empty() ? name : name + suffix_;
  }

  void specialize(Node& node) const {
    node.name = fmt::format("{}/{}", caller_.name.empty() ? caller_.op : caller_.name,
                            node.name.empty() ? node.op : node.name);
    if (node.modules.empty()) node.modules = caller_.modules;
    for (auto* links : {&node.inputs, &node.outputs}) {
      for (Link& link : *links) link.name = renamed(link.name);
    }
    node.drop_trailing_gaps();
    std::vector<Attribute> attributes;
    for (const Attribute& attribute : node.attributes) {
      const Attribute* given =
          attribute.reference.empty() ? &attribute : referred(attribute.reference);
      if (given == nullptr) continue;
      Attribute& copy = attributes.emplace_back(*given);
      copy.name = attribute.name;
      if (given == &attribute && copy.graph) copy.graph = specialized(*copy.graph);
    }
    node.attributes = std::move(attributes);
  }

  const Attribute* referred(const std::string& name) const {
    if (const Attribute* given = caller_.attribute(name)) return given;
    const auto fallback = std::ranges::find(function_.defaults, name, &Attribute::name);
    return fallback != function_.defaults.end() ? &*fallback : nullptr;
  }

  std::shared_ptr<Body> specialized(Body body) const {
    for (auto* ports : {&body.inputs, &body.outputs}) {
      for (Port& port : *ports) port.name = renamed(port.name);
    }
    for (StoredTensor& tensor : body.initializers) tensor.name = renamed(tensor.name);
    for (Node& node : body.nodes) specialize(node);
    return std::make_shared<Body>(std::move(body));
  }

  const Node& caller_;
  const LocalFunction& function_;
  std::string suffix_;
  std::unordered_map<std::string, std::string> arguments_;
};

class Inliner {
 public:
  explicit Inliner(const ModelFile& model) : functions_(model.functions) {}

  std::vector<Node> expanded(std::vector<Node> nodes, int depth) {
    constexpr int64_t kMostNodes = 1'000'000;
    require_depth(depth);
    nodes_ += std::ssize(nodes);
    if (nodes_ > kMostNodes) refuse("its functions expand to more than {} nodes", kMostNodes);
    std::vector<Node> result;
    for (Node& node : nodes) {
      if (const auto function = functions_.find({node.op, node.overload});
          function != functions_.end()) {
        std::ranges::move(expanded(CallSite(node, function->second, ++calls_).nodes(), depth + 1),
                          std::back_inserter(result));
        continue;
      }
      for (Attribute& attribute : node.attributes) {
        if (!attribute.graph) continue;
        attribute.graph = std::make_shared<Body>(*attribute.graph);  // other calls may share it
        attribute.graph->nodes = expanded(std::move(attribute.graph->nodes), depth + 1);
      }
      result.push_back(std::move(node));
    }
    return result;
  }

 private:
  const decltype(ModelFile::functions)& functions_;
  int64_t nodes_ = 0;
  int64_t calls_ = 0;
};

}  // namespace

void inline_functions(ModelFile& model) {
  if (model.functions.empty()) return;
  model.nodes = Inliner(model).expanded(std::move(model.nodes), 0);
  model.functions.clear();
}

}  // namespace tenscope::detail::onnx
