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

Attribute read_attribute(Message message, TensorReader& tensors) {
  enum : uint8_t { kName = 1, kFloat, kInt, kString, kTensor, kFloats = 7, kInts, kType = 20 };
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
      case kType:
        for (const Attribute::Kind kind : {real, integer, text, tensor, reals, integers}) {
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
  return attribute;
}

Node read_node(Message message, TensorReader& tensors) {
  enum : uint8_t { kInput = 1, kOutput, kName, kOpType, kAttribute, kDomain = 7, kMetadata = 9 };
  Node node;
  std::string domain;
  while (message.next()) {
    if (message.field() == kInput) keep(message, node.inputs, {message.text()});
    if (message.field() == kOutput) keep(message, node.outputs, {message.text()});
    if (message.field() == kName) node.name = message.text();
    if (message.field() == kOpType) node.op = message.text();
    if (message.field() == kDomain) domain = message.text();
    if (message.field() == kAttribute) {
      keep(message, node.attributes, read_attribute(message.message(), tensors));
    }
    if (message.field() == kMetadata) {
      auto [key, value] = read_entry(message.message());
      if (key == "namespace") node.modules = std::move(value);
    }
  }
  if (!is_standard(domain)) node.op = domain + '.' + node.op;
  for (std::vector<Link>* links : {&node.inputs, &node.outputs}) {
    while (!links->empty() && links->back().name.empty()) links->pop_back();
  }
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

void read_graph(Message graph, TensorReader& tensors, ModelFile& model) {
  enum : uint8_t { kNode = 1, kInitializer = 5, kInput = 11, kOutput, kSparseInitializer = 15 };
  while (graph.next()) {
    if (graph.field() == kNode) keep(graph, model.nodes, read_node(graph.message(), tensors));
    if (graph.field() == kInput) keep(graph, model.inputs, read_port(graph.message()));
    if (graph.field() == kOutput) keep(graph, model.outputs, read_port(graph.message()));
    if (graph.field() == kInitializer) {
      keep(graph, model.initializers, tensors.read(graph.message()));
    }
    if (graph.field() == kSparseInitializer) refuse("sparse initializers are not supported");
  }
}

void read_opset(Message message, ModelFile& model) {
  enum : uint8_t { kDomain = 1, kVersion };
  std::string domain;
  int64_t version = 0;
  while (message.next()) {
    if (message.field() == kDomain) domain = message.text();
    if (message.field() == kVersion) version = message.integer();
  }
  if (is_standard(domain)) model.opset = version;
}

}  // namespace

const Attribute* Node::attribute(std::string_view key) const {
  const auto found = std::ranges::find(attributes, key, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

std::string Node::label() const {
  return in_quotes(name.empty() && !outputs.empty() ? outputs[0].name : name);
}

ModelFile read_model_file(const std::shared_ptr<const InputFile>& file) {
  enum : uint8_t { kGraph = 7, kOpsetImport };
  FileWindow window(*file);
  TensorReader tensors(file);
  ModelFile model;
  bool has_opset = false;
  for (Message message(window, {0, file->size()}); message.next();) {
    if (message.field() == kGraph) read_graph(message.message(), tensors, model);
    if (message.field() == kOpsetImport) read_opset(message.message(), model);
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
