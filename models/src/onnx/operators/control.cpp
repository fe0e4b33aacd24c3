// Branches, loops, sequences and optionals. All are settled while the model is lowered, so none
// takes a step of its own.
#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

Results branch(const NodeCall& call) {
  if (call.progress().turns > 0) return call.returned();
  return {{}, &call.subgraph(call.known_integer(0) != 0 ? "then_branch" : "else_branch")};
}

std::vector<Value> inputs_between(const NodeCall& call, size_t begin, size_t end) {
  std::vector<Value> values;
  for (size_t i = begin; i < end; ++i) values.push_back(call.value(i));
  return values;
}

// Keeps the body's outputs from `first` on, and gives those before.
std::vector<Value> collect_turn(const NodeCall& call, size_t first) {
  const std::vector<Value>& returned = call.returned();
  std::vector<Value>& kept = call.progress().kept;
  kept.resize(returned.size() - first, Value(std::vector<Tensor>()));
  for (size_t i = first; i < returned.size(); ++i) {
    if (!returned[i].tensor.defined()) refuse("output {} of the body is no tensor", i);
    if (auto& parts = kept[i - first].sequence) parts->push_back(returned[i].tensor);
  }
  return {returned.begin(), returned.begin() + static_cast<int64_t>(first)};
}

// What the turns gave for output `index` of the body, along a new axis.
Tensor collected(const NodeCall& call, const Body& body, size_t index, size_t first,
                 int64_t axis = 0, bool reversed = false) {
  if (call.progress().turns == 0) {
    const Port& port = body.outputs[index];
    Shape shape{0};
    for (const auto& dimension :
         port.dimensions.value_or(std::vector<DeclaredInput::Dimension>())) {
      shape.push_back(std::max<int64_t>(dimension.size, 0));
    }
    return filled_constant(shape, 0).to(
        supported_type(port.element_type.value_or(1)).value_or(DType::f32));
  }
  std::vector<Tensor> parts =
      call.progress().kept[index - first].sequence.value_or(std::vector<Tensor>());
  if (reversed) std::ranges::reverse(parts);
  return stacked(std::move(parts), axis);
}

// The body takes the turn's number, the condition and the carried values. It gives the condition,
// the carried values, and those to collect.
Results loop(const NodeCall& call) {
  enum : uint8_t { kMostTurns, kCondition, kCarried };
  const Body& body = call.subgraph("body");
  const int64_t turn = call.progress().turns;
  const size_t first_collected = std::max<size_t>(call.input_count(), kCarried) - 1;
  if (body.outputs.size() < first_collected) refuse("the body has too few outputs");
  const Tensor yes = filled_constant({}, 1).to(DType::boolean);
  const bool goes_on =
      (!call.has(kMostTurns) || turn < call.known_integer(kMostTurns)) &&
      (!call.has(kCondition) ||
       call.decided(turn == 0 ? call[kCondition] : call.returned()[0].tensor) != 0);
  std::vector<Value> values = turn == 0 ? inputs_between(call, kCondition, first_collected + 1)
                                        : collect_turn(call, first_collected);
  if (goes_on) {
    if (call.has(kCondition) || turn == 0) values[0] = yes;
    values.insert(values.begin(), integer_constant({}, {turn}));
    return {std::move(values), &body};
  }
  values.erase(values.begin());
  for (size_t i = first_collected; i < body.outputs.size(); ++i) {
    values.emplace_back(collected(call, body, i, first_collected));
  }
  return values;
}

Results scan(const NodeCall& call) {
  const Body& body = call.subgraph("body");
  const auto scanned =
      static_cast<size_t>(checked_size("num_scan_inputs", call.integer("num_scan_inputs"), 1));
  if (scanned > call.input_count() || body.outputs.size() < call.input_count() - scanned) {
    refuse("num_scan_inputs does not suit the node and its body");
  }
  const size_t states = call.input_count() - scanned;
  const auto setting = [&](std::string_view name, size_t index) {
    const Integers all = call.integers(name).value_or(Integers());
    return index < all.size() ? all[index] : 0;
  };
  const auto axis_of = [&](size_t i) {
    return distinct_axes({setting("scan_input_axes", i)}, call[states + i].rank())[0];
  };
  const int64_t turn = call.progress().turns;
  const int64_t turns = call[states].size(axis_of(0));
  std::vector<Value> values =
      turn == 0 ? inputs_between(call, 0, states) : collect_turn(call, states);
  if (turn < turns) {
    for (size_t i = 0; i < scanned; ++i) {
      const Tensor& x = call[states + i];
      if (x.size(axis_of(i)) != turns) refuse("the scanned inputs differ in length");
      values.emplace_back(
          x.select(axis_of(i), setting("scan_input_directions", i) != 0 ? -1 - turn : turn));
    }
    return {std::move(values), &body};
  }
  for (size_t i = states; i < body.outputs.size(); ++i) {
    values.emplace_back(collected(call, body, i, states, setting("scan_output_axes", i - states),
                                  setting("scan_output_directions", i - states) != 0));
  }
  return values;
}

std::vector<Tensor> sequence_of(const NodeCall& call) {
  Value value = call.value(0);
  if (!value.sequence) refuse("input 0 is no sequence");
  return std::move(*value.sequence);
}

Results as_sequence(std::vector<Tensor> parts) { return std::vector{Value(std::move(parts))}; }

// From the front. It is `last` if the input is left out.
int64_t position_in(const NodeCall& call, size_t index, int64_t size, int64_t last) {
  const int64_t given = call.has(index) ? call.known_integer(index) : last;
  const int64_t position = given < 0 ? given + size : given;
  if (position < 0 || position > last) refuse("a sequence of {} has no position {}", size, given);
  return position;
}

Results sequence_construct(const NodeCall& call) {
  std::vector<Tensor> parts;
  parts.reserve(call.input_count());
  for (size_t i = 0; i < call.input_count(); ++i) parts.push_back(call[i]);
  return as_sequence(std::move(parts));
}

Results sequence_insert(const NodeCall& call) {
  std::vector<Tensor> parts = sequence_of(call);
  parts.insert(parts.begin() + position_in(call, 2, std::ssize(parts), std::ssize(parts)), call[1]);
  return as_sequence(std::move(parts));
}

Results sequence_erase(const NodeCall& call) {
  std::vector<Tensor> parts = sequence_of(call);
  parts.erase(parts.begin() + position_in(call, 1, std::ssize(parts), std::ssize(parts) - 1));
  return as_sequence(std::move(parts));
}

Results sequence_at(const NodeCall& call) {
  const std::vector<Tensor> parts = sequence_of(call);
  return parts[position_in(call, 1, std::ssize(parts), std::ssize(parts) - 1)];
}

Results sequence_length(const NodeCall& call) {
  return integer_constant({}, {std::ssize(sequence_of(call))});
}

Results split_to_sequence(const NodeCall& call) {
  constexpr int64_t kMostParts = 1 << 16;
  const Tensor& x = call[0];
  const int axis = call.axis(0);
  const int64_t size = x.size(axis);
  Integers sizes = call.has(1) ? call.known_integers(1) : Integers{1};
  if (!call.has(1) || call[1].rank() == 0) {
    const int64_t each = checked_size("split", sizes[0], 1);
    if (size / each > kMostParts) refuse("a sequence holds at most {} tensors", kMostParts);
    sizes.assign(size / each, each);
    if (size % each != 0) sizes.push_back(size % each);
  }
  std::vector<Tensor> parts = split_along(x, axis, sizes);
  if (!call.has(1) && !call.flag("keepdims", true)) {
    for (Tensor& part : parts) part = part.select(axis, 0);
  }
  return as_sequence(std::move(parts));
}

Results concat_from_sequence(const NodeCall& call) {
  const std::vector<Tensor> parts = sequence_of(call);
  if (parts.empty()) refuse("the sequence is empty");
  if (call.flag("new_axis")) return stacked(parts, call.integer("axis"));
  return concat(parts, distinct_axes({call.integer("axis")}, parts[0].rank())[0]);
}

bool has_element(const NodeCall& call) { return call.has(0) || call.value(0).sequence; }

Results optional(const NodeCall& call) { return std::vector{call.value(0)}; }

Results optional_has_element(const NodeCall& call) {
  return filled_constant({}, has_element(call) ? 1 : 0).to(DType::boolean);
}

Results optional_get_element(const NodeCall& call) {
  if (!has_element(call)) refuse("the optional is empty");
  return optional(call);
}

using enum Operator::Takes;

constexpr Operator kControlOperators[] = {
    {"ConcatFromSequence", concat_from_sequence, 11, anything, 1, "axis new_axis"},
    {"Identity", optional, 1, anything},
    {"If", branch, 1, booleans, 1, "else_branch then_branch", Operator::kMany},
    {"Loop", loop, 1, integers, Operator::kMany, "body", Operator::kMany},
    {"Optional", optional, 11, anything, 1, "type"},
    {"OptionalGetElement", optional_get_element, 11, anything},
    {"OptionalHasElement", optional_has_element, 11, anything},
    {"Scan", scan, 9, anything, Operator::kMany,
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions",
     Operator::kMany},
    {"SequenceAt", sequence_at, 11, anything, 2},
    {"SequenceConstruct", sequence_construct, 11, anything, Operator::kMany},
    {"SequenceEmpty", sequence_construct, 11, anything, 0, "dtype"},
    {"SequenceErase", sequence_erase, 11, anything, 2},
    {"SequenceInsert", sequence_insert, 11, anything, 3},
    {"SequenceLength", sequence_length, 11, anything},
    {"SplitToSequence", split_to_sequence, 11, anything, 2, "axis keepdims"},
};

}  // namespace

std::span<const Operator> control_operators() { return kControlOperators; }

}  // namespace tenscope::detail::onnx
