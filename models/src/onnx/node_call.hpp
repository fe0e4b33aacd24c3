// A node with its operands, as an operator sees it.
#pragma once

#include <initializer_list>

#include "onnx/model_file.hpp"

namespace tenscope::detail::onnx {

using Integers = std::vector<int64_t>;

/// A tensor, a sequence of them, or neither: an input that is left out, or an empty optional.
struct Value {
  Value(Tensor value = {}) : tensor(std::move(value)) {}
  explicit Value(std::vector<Tensor> values) : sequence(std::move(values)) {}
  Tensor tensor;
  std::optional<std::vector<Tensor>> sequence;
};

/// What a node keeps from one call of its operator to the next.
struct Progress {
  /// How often it has called a subgraph.
  int64_t turns = 0;
  std::vector<Value> kept;
};

/// What the random ops of a stage draw from. The first stage has no seed.
struct NoiseSource {
  Tensor seed;
  int64_t streams = 0;
};

/// Thrown by an operator that cannot go on in this stage. It is called again in the next, where
/// `value`, if there is one, is a constant.
struct Undecided {
  Tensor value;
};

/// Every accessor throws if the node does not have what is asked for.
class NodeCall {
 public:
  struct State {
    Progress* progress = nullptr;
    /// By the subgraph that the node called last.
    std::vector<Value> returned;
    NoiseSource* noise = nullptr;
  };

  NodeCall(const Node& node, int64_t opset, std::vector<Value> inputs, State state)
      : node_(node), opset_(opset), inputs_(std::move(inputs)), state_(std::move(state)) {}
  /// For one operator to use another. That one cannot wait for a later stage.
  NodeCall(const Node& node, int64_t opset, const std::vector<Tensor>& inputs)
      : NodeCall(node, opset, {inputs.begin(), inputs.end()}, {nullptr, {}, nullptr}) {}

  const Node& node() const { return node_; }
  int64_t opset() const { return opset_; }
  size_t output_count() const { return node_.outputs.size(); }
  size_t input_count() const { return inputs_.size(); }
  bool has(size_t index) const { return index < inputs_.size() && inputs_[index].tensor.defined(); }
  Value value(size_t index) const { return index < inputs_.size() ? inputs_[index] : Value(); }
  const Tensor& operator[](size_t index) const;
  /// An input that must hold `dtype`.
  const Tensor& typed(size_t index, DType dtype) const;
  /// An input that must hold integers.
  const Tensor& indices(size_t index) const;

  // Inputs that decide a shape or a branch. One that depends on data throws `Undecided`.
  Integers known_integers(size_t index) const;
  int64_t known_integer(size_t index) const;
  std::vector<float> known_reals(size_t index) const;
  float known_real(size_t index) const;
  /// The same for one number that a subgraph or `once` gave.
  int64_t decided(const Tensor& number) const;
  /// What `compute` gave at the first call for this node, perhaps in an earlier stage.
  std::vector<Tensor> once(FunctionRef<std::vector<Tensor>()> compute) const;

  Progress& progress() const { return *state_.progress; }
  const std::vector<Value>& returned() const { return state_.returned; }
  /// New at each run: standard normal, or else uniform in [0, 1).
  Tensor noise(const Shape& shape, bool normal) const;

  // Attributes. One without a fallback is required.
  const Attribute* attribute(std::string_view name, Attribute::Kind kind) const;
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const;
  float real(std::string_view name, float fallback) const;
  std::optional<Integers> integers(std::string_view name) const;
  const Body& subgraph(std::string_view name) const;
  /// One of `choices`, of which the first is the default.
  std::string_view choice(std::string_view name,
                          std::initializer_list<std::string_view> choices) const;
  /// The attribute "axis", as an axis of the first input that counts from the front.
  int axis(std::optional<int64_t> fallback = {}) const;
  /// A list that older opsets give as an attribute, and newer ones as an input.
  std::optional<Integers> list(std::string_view name, size_t index) const;
  Integers required_list(std::string_view name, size_t index) const;

 private:
  Tensor known(size_t index, bool single) const;
  Tensor known(const Tensor& input, std::string_view name, bool single) const;

  const Node& node_;
  int64_t opset_;
  std::vector<Value> inputs_;
  State state_;
};

/// `axes` of a tensor that has `rank` of them, counted from the front. None may come twice.
std::vector<int> distinct_axes(const Integers& axes, int rank);
/// The same, or all of them in order if none are given.
std::vector<int> axes_or_all(const std::optional<Integers>& axes, int rank);

/// Throws unless `value` is at least `least`, and small enough for products of two not to overflow.
int64_t checked_size(std::string_view name, int64_t value, int64_t least);
void require_count(std::string_view name, size_t count, size_t expected);

}  // namespace tenscope::detail::onnx
