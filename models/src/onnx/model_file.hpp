// What an ONNX file says, and the steps that make it ready to run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onnx/stored_tensor.hpp"
#include "tenscope/custom_op.hpp"
#include "tenscope/detail/network.hpp"

namespace tenscope::detail::onnx {

struct Body;

struct Attribute {
  /// As AttributeProto numbers them. No supported op takes any other.
  enum class Kind : uint8_t { other, real, integer, text, tensor, graph, reals, integers, texts };

  std::string name;
  Kind kind = Kind::other;
  /// One number is a list of one.
  std::vector<int64_t> integers;
  std::vector<float> reals;
  std::string text;
  std::vector<std::string> texts;
  std::shared_ptr<const StoredTensor> tensor;
  std::shared_ptr<Body> graph;
  /// In a function, the attribute of the call that this stands for.
  std::string reference;
};

/// A node's use of a value.
struct Link {
  /// Empty for an optional one that is left out.
  std::string name;
  /// Set by `link_nodes`, unless it is left out. The graph's inputs come first, then its
  /// initializers, then the nodes' outputs, then its captures.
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
  /// Which of the functions of one name it calls.
  std::string overload = {};
  /// Set by `link_nodes`: the values of its inputs, then those that each subgraph captures.
  std::vector<int> reads = {};
  /// Set by `describe_nodes`. The layer is a path, such as "layer1.0.conv1".
  std::string layer = {};
  ImportedNodePtr source = {};
  /// Set by `assign_custom_ops`.
  std::optional<CustomOp> custom = {};

  /// Takes off the last inputs and outputs, as far as they are left out.
  void drop_trailing_gaps();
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

/// The model's graph, or a node's subgraph.
struct Body {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<StoredTensor> initializers;
  std::vector<Node> nodes;
  /// Set by `link_nodes`: the values that it reads from the graphs around it, and how many values
  /// there are in all.
  std::vector<Link> captures;
  int values = 0;
};

struct LocalFunction : Body {
  std::vector<Attribute> defaults;
};

struct ModelFile : Body {
  /// Of the standard domain; 0 if the model does not use it.
  int64_t opset = 0;
  /// By the op and the overload.
  std::map<std::pair<std::string, std::string>, LocalFunction> functions;
  std::vector<std::filesystem::path> files;
};

/// Calls `visit` for the graph, and then for each subgraph at any depth.
void for_each_body(const Body& graph, FunctionRef<void(const Body&)> visit);

/// Throws if subgraphs and functions lie this deep in each other, and that is over the limit.
void require_depth(int depth);

ModelFile read_model_file(const std::shared_ptr<const InputFile>& file);

void inline_functions(ModelFile& model);

/// Numbers the values, puts the nodes in an order that can run, and drops those that no output
/// needs. An input that has an initializer is a constant, and no longer an input.
void link_nodes(ModelFile& model);

/// Gives each node the user's op that stands for it, if one does. Returns the keys that matched
/// none.
std::vector<std::string> assign_custom_ops(ModelFile& model, const CustomNodes& custom);

/// Throws one error that lists every op, attribute and type of the model that is not supported.
void require_support(const ModelFile& model);

/// All of a network but its name and its code.
Network declarations_of(const ModelFile& model);

/// Notes how reports and errors name each node.
void describe_nodes(ModelFile& model);

}  // namespace tenscope::detail::onnx
