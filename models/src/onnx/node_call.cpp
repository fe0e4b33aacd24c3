#include "onnx/node_call.hpp"

#include "onnx/errors.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {

const Tensor& NodeCall::operator[](size_t index) const {
  if (!has(index))
    refuse("input {} is {}", index, value(index).sequence ? "a sequence" : "missing");
  return inputs_[index].tensor;
}

const Tensor& NodeCall::typed(size_t index, DType dtype) const {
  const Tensor& input = (*this)[index];
  if (input.dtype() != dtype) {
    refuse("input {} holds {}, but must hold {}", index, to_string(input.dtype()),
           to_string(dtype));
  }
  return input;
}

const Tensor& NodeCall::indices(size_t index) const {
  return typed(index, (*this)[index].dtype() == DType::i32 ? DType::i32 : DType::i64);
}

Tensor NodeCall::known(size_t index, bool single) const {
  const Tensor& input = (*this)[index];
  return known(input, node_.inputs[index].name, single);
}

Tensor NodeCall::known(const Tensor& input, std::string_view name, bool single) const {
  constexpr int64_t kLongestList = 1 << 16;
  if (single ? input.elements() != 1 : input.elements() > kLongestList) {
    refuse("{} is {}, but must be {}", in_quotes(name), to_string(input.shape()),
           single ? "one number" : "a short list");
  }
  if (!is_constant(input) && state_.progress != nullptr) throw Undecided{input};
  if (!is_known(input))
    refuse("{} takes too long to compute before the model runs", in_quotes(name));
  return input;
}

int64_t NodeCall::decided(const Tensor& number) const {
  if (!number.defined()) refuse("a condition is no tensor");
  return integers_of(known(number, "a count or condition", true))[0];
}

std::vector<Tensor> NodeCall::once(FunctionRef<std::vector<Tensor>()> compute) const {
  std::vector<Value>& kept = progress().kept;
  if (kept.empty()) kept.emplace_back(compute());
  return kept.front().sequence.value_or(std::vector<Tensor>());
}

Tensor NodeCall::noise(const Shape& shape, bool normal) const {
  NoiseSource& source = *state_.noise;
  if (!source.seed.defined()) throw Undecided{};
  const int64_t stream = source.streams++ << 32 | std::bit_cast<uint32_t>(real("seed", 0));
  return apply(std::make_shared<RandomOp>(shape, stream, normal), {source.seed});
}

const Body& NodeCall::subgraph(std::string_view name) const {
  const Attribute* found = attribute(name, Attribute::Kind::graph);
  if (found == nullptr) refuse("the attribute {} is missing", name);
  return *found->graph;
}

Integers NodeCall::known_integers(size_t index) const {
  indices(index);
  return integers_of(known(index, false));
}

int64_t NodeCall::known_integer(size_t index) const { return integers_of(known(index, true))[0]; }

std::vector<float> NodeCall::known_reals(size_t index) const {
  typed(index, DType::f32);
  return known(index, false).to_vector();
}

float NodeCall::known_real(size_t index) const { return known(index, true).to_vector()[0]; }

const Attribute* NodeCall::attribute(std::string_view name, Attribute::Kind kind) const {
  const Attribute* found = node_.attribute(name);
  if (found != nullptr && found->kind != kind) refuse("the attribute {} has the wrong type", name);
  return found;
}

int64_t NodeCall::integer(std::string_view name, std::optional<int64_t> fallback) const {
  if (const Attribute* found = attribute(name, Attribute::Kind::integer)) return found->integers[0];
  if (!fallback) refuse("the attribute {} is missing", name);
  return *fallback;
}

bool NodeCall::flag(std::string_view name, bool fallback) const {
  return integer(name, fallback) != 0;
}

float NodeCall::real(std::string_view name, float fallback) const {
  const Attribute* found = attribute(name, Attribute::Kind::real);
  return found != nullptr ? found->reals[0] : fallback;
}

std::optional<Integers> NodeCall::integers(std::string_view name) const {
  const Attribute* found = attribute(name, Attribute::Kind::integers);
  return found != nullptr ? std::optional(found->integers) : std::nullopt;
}

std::string_view NodeCall::choice(std::string_view name,
                                  std::initializer_list<std::string_view> choices) const {
  const Attribute* found = attribute(name, Attribute::Kind::text);
  if (found == nullptr) return *choices.begin();
  const auto* match = std::ranges::find(choices, found->text);
  if (match == choices.end()) refuse("{} {} is not supported", name, in_quotes(found->text));
  return *match;
}

int NodeCall::axis(std::optional<int64_t> fallback) const {
  return distinct_axes({integer("axis", fallback)}, (*this)[0].rank())[0];
}

std::optional<Integers> NodeCall::list(std::string_view name, size_t index) const {
  if (!has(index)) return integers(name);
  if (integers(name)) refuse("{} is given both as an attribute and as an input", name);
  return known_integers(index);
}

Integers NodeCall::required_list(std::string_view name, size_t index) const {
  std::optional<Integers> given = list(name, index);
  if (!given) refuse("input {}, {}, is missing", index, name);
  return std::move(*given);
}

std::vector<int> distinct_axes(const Integers& axes, int rank) {
  std::vector<int> result;
  for (const int64_t given : axes) {
    if (given < -rank || given >= rank) refuse("there is no axis {} among {}", given, rank);
    const auto axis = static_cast<int>(given < 0 ? given + rank : given);
    if (std::ranges::count(result, axis) != 0) refuse("axis {} is named twice", axis);
    result.push_back(axis);
  }
  return result;
}

std::vector<int> axes_or_all(const std::optional<Integers>& axes, int rank) {
  const Order all = row_major(rank);
  return distinct_axes(axes.value_or(Integers(all.begin(), all.end())), rank);
}

int64_t checked_size(std::string_view name, int64_t value, int64_t least) {
  constexpr int64_t kMost = int64_t{1} << 30;
  if (value < least || value > kMost) {
    refuse("{} is {}, but must be from {} to {}", name, value, least, kMost);
  }
  return value;
}

void require_count(std::string_view name, size_t count, size_t expected) {
  if (count != expected) refuse("{} has {} values, but must have {}", name, count, expected);
}

}  // namespace tenscope::detail::onnx
