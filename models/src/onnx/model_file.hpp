// What an ONNX file says, and the steps that make it ready to run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onnx/stored_tensor.hpp"
#include "tenscope/detail/network.hpp"

namespace tenscope::detail::onnx {

struct Attribute {
  /// As AttributeProto numbers them. No supported op takes any other.
  enum class Kind : uint8_t { other, real, integer, text, tensor, reals = 6, integers };

  std::string name;
  Kind kind = Kind::other;
  /// One number is a list of one.
  std::vector<int64_t> integers;
  std::vector<float> reals;
  std::string text;
  std::shared_ptr<const StoredTensor> tensor;
};

/// A node's use of a value.
struct Link {
  /// Empty for an optional one that is left out.
  std::string name;
  /// Set by `link_nodes`, unless it is left out. The graph's inputs come first, then its
  /// initializers, then the nodes' outputs.
  int value = -1;
};

struct Node {
  std::string name;
  /// With its domain before it, unless that is the standard one.
  std::string op;
  /// The modules that it came from, which PyTorch's dynamo exporter notes.
  std::string modules;
  std::vector<Link> inputs;
  std::vector<Link> outputs;
  std::vector<Attribute> attributes;

  const Attribute* attribute(std::string_view key) const;
  /// Its name or, failing that, its first output's, in quotes.
  std::string label() const;
};

/// An input or output of the graph.
struct Port : Link {
  /// Unset if the file does not say.
  std::optional<int64_t> element_type;
  /// False for a sequence, a map and the like.
  bool is_tensor = true;
  std::optional<std::vector<DeclaredInput::Dimension>> dimensions;
};

struct ModelFile {
  /// Of the standard domain; 0 if the model does not use it.
  int64_t opset = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<StoredTensor> initializers;
  std::vector<Node> nodes;
  std::vector<std::filesystem::path> files;
  /// How many there are. Set by `link_nodes`.
  int values = 0;
};

ModelFile read_model_file(const std::shared_ptr<const InputFile>& file);

/// Numbers the values, puts the nodes in an order that can run, and drops those that no output
/// needs. An input that has an initializer is a constant, and no longer an input.
void link_nodes(ModelFile& model);

/// Throws one error that lists every op, attribute and type of the model that is not supported.
void require_support(const ModelFile& model);

/// "layer1.0.conv1"
std::string layer_path(const Node& node);

}  // namespace tenscope::detail::onnx
