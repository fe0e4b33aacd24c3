// The messages of onnx.proto, as far as they bear on what a model computes.
#include "onnx/model_file.hpp"

#include <algorithm>

#include "onnx/errors.hpp"

namespace tenscope::detail::onnx {
namespace {

bool is_standard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

template <class Item>
void keep(const Message& message, std::vector<Item>& items, Item item) {
  message.window().keep();
  items.push_back(std::move(item));
}

void read_graph(Message graph, TensorReader& tensors, Body& model, int depth);

Attribute read_attribute(Message message, TensorReader& tensors, int depth) {
  enum : uint8_t { kName = 1, kFloat, kInt, kString, kTensor, kGraph, kFloats, kInts, kStrings };
  enum : uint8_t { kType = 20, kReference };
  using enum Attribute::Kind;
  Attribute attribute;
  while (message.next()) {
    switch (message.field()) {
      case kName:
        attribute.name = message.text();
        break;
      case kFloat:
      case kFloats:
        message.reals([&](float value) { keep(message, attribute.reals, value); });
        break;
      case kInt:
      case kInts:
        message.integers([&](int64_t value) { keep(message, attribute.integers, value); });
        break;
      case kString:
        attribute.text = message.text();
        break;
      case kTensor:
        attribute.tensor = std::make_shared<StoredTensor>(tensors.read(message.message()));
        break;
      case kStrings:
        keep(message, attribute.texts, message.text());
        break;
      case kGraph:
        attribute.graph = std::make_shared<Body>();
        read_graph(message.message(), tensors, *attribute.graph, depth + 1);
        break;
      case kReference:
        attribute.reference = message.text();
        break;
      case kType:
        for (const Attribute::Kind kind :
             {real, integer, text, tensor, graph, reals, integers, texts}) {
          if (message.integer() == static_cast<int64_t>(kind)) attribute.kind = kind;
        }
        break;
      default:
        break;
    }
  }
  // A writer may leave a zero out.
  if (attribute.kind == real) attribute.reals.resize(1);
  if (attribute.kind == integer) attribute.integers.resize(1);
  if (attribute.kind == tensor && !attribute.tensor) attribute.kind = other;
  if (attribute.kind == graph && !attribute.graph) attribute.kind = other;
  return attribute;
}

std::string qualified(const std::string& domain, const std::string& op) {
  return is_standard(domain) ? op : domain + '.' + op;
}

Node read_node(Message message, TensorReader& tensors, int depth) {
  enum : uint8_t {
    kInput = 1,
    kOutput,
    kName,
    kOpType,
    kAttribute,
    kDomain = 7,
    kOverload,
    kMetadata
  };
  Node node;
  std::string domain;
  while (message.next()) {
    if (message.field() == kInput) keep(message, node.inputs, {message.text()});
    if (message.field() == kOutput) keep(message, node.outputs, {message.text()});
    if (message.field() == kName) node.name = message.text();
    if (message.field() == kOpType) node.op = message.text();
    if (message.field() == kDomain) domain = message.text();
    if (message.field() == kOverload) node.overload = message.text();
    if (message.field() == kAttribute) {
      keep(message, node.attributes, read_attribute(message.message(), tensors, depth));
    }
    if (message.field() == kMetadata) {
      auto [key, value] = read_entry(message.message());
      if (key == "namespace") node.modules = std::move(value);
    }
  }
  node.op = qualified(domain, node.op);
  node.drop_trailing_gaps();
  return node;
}

std::vector<DeclaredInput::Dimension> read_dimensions(Message shape) {
  enum : uint8_t { kDimension = 1, kSize = 1, kSymbol = 2 };
  std::vector<DeclaredInput::Dimension> dimensions;
  while (shape.next()) {
    if (shape.field() != kDimension) continue;
    DeclaredInput::Dimension dimension;
    for (Message message = shape.message(); message.next();) {
      // Some converters write a free size as -1.
      if (message.field() == kSize) dimension = {std::max<int64_t>(message.integer(), -1)};
      if (message.field() == kSymbol) dimension = {-1, message.text()};
    }
    keep(shape, dimensions, std::move(dimension));
  }
  return dimensions;
}

void read_type(Message type, Port& port) {
  enum : uint8_t { kTensorType = 1, kDenotation = 6, kElementType = 1, kShape = 2 };
  while (type.next()) {
    if (type.field() == kDenotation) continue;
    port.is_tensor = type.field() == kTensorType;
    if (!port.is_tensor) continue;
    for (Message tensor = type.message(); tensor.next();) {
      if (tensor.field() == kElementType) port.element_type = tensor.integer();
      if (tensor.field() == kShape) port.dimensions = read_dimensions(tensor.message());
    }
  }
}

Port read_port(Message message) {
  enum : uint8_t { kName = 1, kType };
  Port port;
  while (message.next()) {
    if (message.field() == kName) port.name = message.text();
    if (message.field() == kType) read_type(message.message(), port);
  }
  return port;
}

void read_graph(Message graph, TensorReader& tensors, Body& model, int depth) {
  require_depth(depth);
  enum : uint8_t { kNode = 1, kInitializer = 5, kInput = 11, kOutput, kSparseInitializer = 15 };
  while (graph.next()) {
    if (graph.field() == kNode)
      keep(graph, model.nodes, read_node(graph.message(), tensors, depth));
    if (graph.field() == kInput) keep(graph, model.inputs, read_port(graph.message()));
    if (graph.field() == kOutput) keep(graph, model.outputs, read_port(graph.message()));
    if (graph.field() == kInitializer) {
      keep(graph, model.initializers, tensors.read(graph.message()));
    }
    if (graph.field() == kSparseInitializer) refuse("sparse initializers are not supported");
  }
}

void read_opset(Message message, int64_t& opset) {
  enum : uint8_t { kDomain = 1, kVersion };
  std::string domain;
  int64_t version = 0;
  while (message.next()) {
    if (message.field() == kDomain) domain = message.text();
    if (message.field() == kVersion) version = message.integer();
  }
  if (is_standard(domain)) opset = version;
}

void read_function(Message message, TensorReader& tensors, ModelFile& model) {
  enum : uint8_t {
    kName = 1,
    kInput = 4,
    kOutput,
    kNode = 7,
    kOpsetImport = 9,
    kDomain,
    kDefault,
    kOverload = 13
  };
  LocalFunction function;
  std::string name;
  std::string domain;
  std::string overload;
  while (message.next()) {
    if (message.field() == kName) name = message.text();
    if (message.field() == kDomain) domain = message.text();
    if (message.field() == kOverload) overload = message.text();
    if (message.field() == kInput) keep(message, function.inputs, {{message.text()}});
    if (message.field() == kOutput) keep(message, function.outputs, {{message.text()}});
    if (message.field() == kNode)
      keep(message, function.nodes, read_node(message.message(), tensors, 0));
    if (message.field() == kDefault) {
      keep(message, function.defaults, read_attribute(message.message(), tensors, 0));
    }
    if (message.field() == kOpsetImport && model.opset == 0)
      read_opset(message.message(), model.opset);
  }
  message.window().keep();
  model.functions[{qualified(domain, name), overload}] = std::move(function);
}

}  // namespace

const Attribute* Node::attribute(std::string_view key) const {
  const auto found = std::ranges::find(attributes, key, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

void Node::drop_trailing_gaps() {
  for (std::vector<Link>* links : {&inputs, &outputs}) {
    while (!links->empty() && links->back().name.empty()) links->pop_back();
  }
}

void for_each_body(const Body& graph, FunctionRef<void(const Body&)> visit) {
  visit(graph);
  for (const Node& node : graph.nodes) {
    for (const Attribute& attribute : node.attributes) {
      if (attribute.graph) for_each_body(*attribute.graph, visit);
    }
  }
}

void require_depth(int depth) {
  constexpr int kDeepest = 32;
  if (depth > kDeepest)
    refuse("its subgraphs and functions are nested more than {} deep", kDeepest);
}

std::string Node::label() const {
  return in_quotes(name.empty() && !outputs.empty() ? outputs[0].name : name);
}

ModelFile read_model_file(const std::shared_ptr<const InputFile>& file) {
  enum : uint8_t { kGraph = 7, kOpsetImport, kFunction = 25 };
  FileWindow window(*file);
  TensorReader tensors(file);
  ModelFile model;
  bool has_opset = false;
  for (Message message(window, {0, file->size()}); message.next();) {
    if (message.field() == kGraph) read_graph(message.message(), tensors, model, 0);
    if (message.field() == kFunction) read_function(message.message(), tensors, model);
    if (message.field() == kOpsetImport) read_opset(message.message(), model.opset);
    has_opset = has_opset || message.field() == kOpsetImport;
  }
  if (model.outputs.empty() || !has_opset) {
    refuse("is corrupt, cut short or not an ONNX model: it has no {}",
           model.outputs.empty() ? "graph with an output" : "opset");
  }
  model.files = tensors.files();
  return model;
}

}  // namespace tenscope::detail::onnx
