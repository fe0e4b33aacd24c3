// What a model needs that the importer lacks, all in one message.
#include <map>
#include <utility>

#include "onnx/errors.hpp"
#include "onnx/operators.hpp"

namespace tenscope::detail::onnx {
namespace {

// In the order of the message.
enum class Lack : uint8_t { quantisation, op, type };

class Lacks {
 public:
  void add(Lack lack, std::string what, const std::string& example) {
    Entry& entry = entries_[lack][std::move(what)];
    if (entry.count++ == 0) entry.example = example;
  }

  void add_type(int64_t element_type, const std::string& example) {
    if (!supported_type(element_type)) add(Lack::type, type_name(element_type), example);
  }

  void refuse_if_any() const {
    constexpr std::array kHeadings = {
        "unsupported quantised ops (export the model in float32, or with 8-bit QDQ nodes)",
        "unsupported ops",
        "unsupported types (graphs hold float, float16, int8, uint8, int32, int64 and bool)"};
    std::string message;
    for (const auto& [lack, entries] : entries_) {
      message += message.empty() ? "" : "; ";
      message += kHeadings.at(static_cast<size_t>(lack));
      std::string_view separator = ": ";
      for (const auto& [what, entry] : entries) {
        const std::string_view noun = lack == Lack::type ? "tensor" : "node";
        message +=
            fmt::format("{}{} ({} {}{} {})", std::exchange(separator, ", "), what, entry.count,
                        noun, entry.count == 1 ? "," : "s, such as", entry.example);
      }
    }
    if (!message.empty()) throw Refusal(message);
  }

 private:
  struct Entry {
    int64_t count = 0;
    std::string example;
  };
  std::map<Lack, std::map<std::string, Entry>> entries_;
};

Lack lack_of(std::string_view op) {
  for (const std::string_view mark : {"uantize", "QLinear", "Integer", "NBits", "QGemm", "QAtt"}) {
    if (op.find(mark) != std::string_view::npos) return Lack::quantisation;
  }
  return Lack::op;
}

// What the node asks for beyond its operator, or nothing.
std::string excess_of(const Node& node, const Operator& op, int64_t opset) {
  if (opset < op.since) return fmt::format("of opset {}", opset);
  if (node.inputs.size() > op.most_inputs) return fmt::format("with {} inputs", node.inputs.size());
  if (node.outputs.size() > op.most_outputs) {
    return fmt::format("with {} outputs", node.outputs.size());
  }
  const Attribute* window = node.attribute("kernel_shape");
  if (node.op.find("Conv") != std::string::npos && window != nullptr &&
      window->integers.size() > (node.op == "ConvInteger" ? 2 : 3)) {
    return fmt::format("in {} dimensions", window->integers.size());
  }
  for (const Attribute& attribute : node.attributes) {
    if (!op.understands(attribute.name)) return "with the attribute " + escaped(attribute.name);
    if (node.attribute(attribute.name) != &attribute) return "with an attribute given twice";
  }
  return {};
}

void check_node(const Node& node, int64_t opset, Lacks& lacks) {
  if (node.custom) return;
  const Operator* op = find_operator(node.op);
  if (op == nullptr) return lacks.add(lack_of(node.op), escaped(node.op), node.label());
  if (const std::string excess = excess_of(node, *op, opset); !excess.empty()) {
    lacks.add(Lack::op, node.op + ' ' + excess, node.label());
  }
  for (const Attribute& attribute : node.attributes) {
    if (attribute.tensor) lacks.add_type(attribute.tensor->element_type, node.label());
    if (attribute.name == "to" && attribute.kind == Attribute::Kind::integer) {
      lacks.add_type(attribute.integers[0], node.label());
    }
  }
}

void check_body(const Body& graph, int64_t opset, Lacks& lacks) {
  std::vector<bool> is_read(graph.values);
  for (const Node& node : graph.nodes) {
    check_node(node, opset, lacks);
    for (const int value : node.reads) {
      if (value >= 0) is_read[value] = true;
    }
  }
  for (const Port& output : graph.outputs) is_read[output.value] = true;
  size_t value = graph.inputs.size();
  for (const StoredTensor& tensor : graph.initializers) {
    if (is_read[value++]) lacks.add_type(tensor.element_type, in_quotes(tensor.name));
  }
}

}  // namespace

void require_support(const ModelFile& model) {
  if (model.opset > kNewestOpset) {
    refuse("it uses opset {}, and the newest that is supported is {}", model.opset, kNewestOpset);
  }
  Lacks lacks;
  for_each_body(model, [&](const Body& graph) { check_body(graph, model.opset, lacks); });
  const auto check_port = [&](const Port& port, bool needs_type) {
    const int64_t type = port.element_type.value_or(0);
    if (!port.is_tensor) {
      lacks.add(Lack::type, "sequence, map or optional as an input or output",
                in_quotes(port.name));
    } else if (type == kDouble) {
      lacks.add(Lack::type, "double as an input or output", in_quotes(port.name));
    } else if (needs_type || type != 0) {
      lacks.add_type(type, in_quotes(port.name));
    }
  };
  for (const Port& input : model.inputs) check_port(input, true);
  for (const Port& output : model.outputs) check_port(output, false);
  lacks.refuse_if_any();
}

}  // namespace tenscope::detail::onnx
