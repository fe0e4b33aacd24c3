// Writes ONNX models, for the import benchmark and the importer's tests. The numbers are those of
// the fields in onnx.proto.
#pragma once

#include <array>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <variant>
#include <vector>

#include "tenscope/tensor.hpp"

namespace tenscope {

class OnnxWriter {
 public:
  using Integers = std::vector<int64_t>;
  using Names = std::vector<std::string>;
  enum Type : uint8_t {
    kFloat = 1,
    kUint8 = 2,
    kInt8 = 3,
    kInt32 = 6,
    kInt64 = 7,
    kBool = 9,
    kFloat16 = 10,
    kDouble = 11
  };

  // Encoded messages.
  struct Graph {
    std::string bytes;
  };
  struct Stored {
    std::string bytes;
  };
  struct Attribute {
    std::string name;
    std::variant<int, float, std::string, Integers, Graph, Stored> value;
  };
  struct Node {
    std::string op;
    Names inputs;
    Names outputs;
    std::vector<Attribute> attributes;
    std::string name;
    std::string domain;
    /// The dynamo exporter's "namespace".
    std::string modules;
  };

  /// `prefix` starts the names that it makes up.
  explicit OnnxWriter(int opset = 20, std::string prefix = "value_")
      : opset_(opset), prefix_(std::move(prefix)) {}

  /// A size of -1 is the free dimension of the name `free`.
  std::string input(const std::string& name, const Shape& shape, Type type = kFloat,
                    const std::string& free = "batch") {
    protozero::pbf_writer graph(graph_);
    protozero::pbf_writer port(graph, 11);
    port.add_string(1, name);
    protozero::pbf_writer any_type(port, 2);
    protozero::pbf_writer tensor_type(any_type, 1);
    tensor_type.add_int32(1, type);
    protozero::pbf_writer sizes(tensor_type, 2);
    for (const int64_t size : shape) {
      protozero::pbf_writer dimension(sizes, 1);
      if (size < 0) dimension.add_string(2, free);
      if (size >= 0) dimension.add_int64(1, size);
    }
    return name;
  }

  void output(const std::string& name) {
    protozero::pbf_writer graph(graph_);
    protozero::pbf_writer(graph, 12).add_string(1, name);
  }

  /// An initializer. `fields` are the encoded ones that hold its data or say where that is.
  std::string initializer(const std::string& name, const Shape& shape, Type type,
                          std::string fields) {
    protozero::pbf_writer(fields).add_string(8, name);
    protozero::pbf_writer(graph_).add_message(5, stored(shape, type, std::move(fields)).bytes);
    return name;
  }

  static Stored stored(const Shape& shape, Type type, std::string fields) {
    protozero::pbf_writer tensor(fields);
    for (const int64_t size : shape) tensor.add_int64(1, size);
    tensor.add_int32(2, type);
    return {fields};
  }

  template <class T>
  static std::string raw_data(const std::vector<T>& values) {
    std::string field;
    protozero::pbf_writer(field).add_bytes(9, reinterpret_cast<const char*>(values.data()),
                                           values.size() * sizeof(T));
    return field;
  }

  static std::string external_data(const std::string& location, int64_t offset = 0) {
    std::string fields;
    protozero::pbf_writer tensor(fields);
    tensor.add_message(13, entry("location", location));
    tensor.add_message(13, entry("offset", std::to_string(offset)));
    tensor.add_int32(14, 1);
    return fields;
  }

  std::string weight(const Tensor& values, const std::string& name = {}) {
    return initializer(name.empty() ? fresh_name() : name, values.shape(), kFloat,
                       raw_data(values.to_vector()));
  }
  std::string number(float value) { return weight(Tensor::full({}, value)); }
  std::string integers(const Integers& values) {
    return initializer(fresh_name(), {std::ssize(values)}, kInt64, raw_data(values));
  }

  /// Gives its first output. If none is named, there is one.
  std::string add(Node node) {
    if (node.outputs.empty()) node.outputs = {fresh_name()};
    protozero::pbf_writer graph(graph_);
    protozero::pbf_writer message(graph, 1);
    for (const std::string& name : node.inputs) message.add_string(1, name);
    for (const std::string& name : node.outputs) message.add_string(2, name);
    message.add_string(3, node.name);
    message.add_string(4, node.op);
    for (const Attribute& attribute : node.attributes) message.add_message(5, encoded(attribute));
    message.add_string(7, node.domain);
    if (!node.modules.empty()) message.add_message(9, entry("namespace", node.modules));
    return node.outputs[0];
  }

  std::string operator()(std::string op, Names inputs, std::vector<Attribute> attributes = {}) {
    return add({std::move(op), std::move(inputs), {}, std::move(attributes)});
  }

  /// As the body of another's node.
  Graph graph() const { return {graph_}; }

  /// Adds the nodes of `body`, which holds nothing else, as a function of the domain "local".
  void function(const std::string& name, const Names& inputs, const Names& outputs,
                const OnnxWriter& body) {
    protozero::pbf_writer model(functions_);
    protozero::pbf_writer message(model, 25);
    message.add_string(1, name);
    for (const std::string& port : inputs) message.add_string(4, port);
    for (const std::string& port : outputs) message.add_string(5, port);
    for (protozero::pbf_reader nodes(body.graph_); nodes.next(1);)
      message.add_message(7, nodes.get_view());
    message.add_string(10, "local");
  }

  std::string bytes() const {
    std::string model;
    protozero::pbf_writer writer(model);
    writer.add_int64(1, 10);
    writer.add_message(7, graph_);
    protozero::pbf_writer(writer, 8).add_int64(2, opset_);
    return model + functions_;
  }

 private:
  std::string fresh_name() { return prefix_ + std::to_string(names_++); }

  static std::string entry(const std::string& key, const std::string& value) {
    std::string message;
    protozero::pbf_writer writer(message);
    writer.add_string(1, key);
    writer.add_string(2, value);
    return message;
  }

  static std::string encoded(const Attribute& attribute) {
    constexpr std::array kKinds = {2, 1, 3, 7, 5, 4};
    std::string message;
    protozero::pbf_writer writer(message);
    writer.add_string(1, attribute.name);
    writer.add_int32(20, kKinds.at(attribute.value.index()));
    if (const auto* it = std::get_if<int>(&attribute.value)) writer.add_int64(3, *it);
    if (const auto* it = std::get_if<float>(&attribute.value)) writer.add_float(2, *it);
    if (const auto* it = std::get_if<std::string>(&attribute.value)) writer.add_string(4, *it);
    if (const auto* it = std::get_if<Stored>(&attribute.value)) writer.add_message(5, it->bytes);
    if (const auto* it = std::get_if<Graph>(&attribute.value)) writer.add_message(6, it->bytes);
    if (const auto* it = std::get_if<Integers>(&attribute.value)) {
      writer.add_packed_int64(8, it->begin(), it->end());
    }
    return message;
  }

  int opset_;
  std::string prefix_;
  std::string graph_;
  std::string functions_;
  int names_ = 0;
};

}  // namespace tenscope
