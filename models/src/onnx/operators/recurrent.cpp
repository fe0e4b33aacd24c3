// Recurrent layers: one product for the inputs of all steps, and then the recurrence.
#include "tenscope/detail/ops/recurrent.hpp"

#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

using Cell = Recurrence::Cell;

void set_activations(const NodeCall& call, int64_t directions, Recurrence& how) {
  if (how.cell == Cell::rnn) how.of_gates = Activation::tanh;
  const Attribute* names = call.attribute("activations", Attribute::Kind::texts);
  if (names == nullptr) return;
  const std::array roles = {&how.of_gates, &how.of_value, &how.of_result};
  const size_t each = static_cast<size_t>(how.cell) + 1;
  if (names->texts.size() < each * directions) refuse("it names too few activations");
  for (size_t i = 0; i < each * directions; ++i) {
    const std::string& name = names->texts[i];
    if (name != names->texts[i % each])
      refuse("directions with different activations are not supported");
    if (name != "Sigmoid" && name != "Tanh" && name != "Relu") {
      refuse("the activation {} is not supported", in_quotes(name));
    }
    *roles.at(i % each) = name == "Sigmoid" ? Activation::sigmoid
                          : name == "Tanh"  ? Activation::tanh
                                            : Activation::relu;
  }
}

template <Cell kCell>
Results recurrent_layer(const NodeCall& call) {
  enum : uint8_t { kX, kWeight, kRecurrence, kBias, kLengths, kState, kCellState, kPeepholes };
  if (call.flag("input_forget")) refuse("input_forget is not supported");
  const std::string_view direction =
      call.choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  Recurrence how{kCell, direction == "reverse", call.flag("linear_before_reset"),
                 call.real("clip", INFINITY)};
  set_activations(call, directions, how);
  const bool batch_first = call.flag("layout");
  const auto swapped = [&](const Tensor& x) { return batch_first ? x.transpose(0, 1) : x; };
  const auto input = [&](size_t index) { return call.typed(index, DType::f32); };

  require_count("the shape of x", call[kX].rank(), 3);
  const Tensor x = swapped(call[kX]);
  const int64_t hidden = checked_size("hidden_size", input(kRecurrence).size(-1), 1);
  const int64_t sums = directions * how.gates() * hidden;
  Tensor bias;
  Tensor extra =
      call.has(kPeepholes) ? input(kPeepholes).reshape({directions, 3, hidden}) : Tensor();
  if (call.has(kBias)) {
    const Tensor both = input(kBias).reshape({directions, 2, how.gates(), hidden});
    Tensor of_state = both.select(1, 1);
    if (how.linear_before_reset) {
      extra = of_state.slice(1, 2, 3);
      of_state = padded_along(of_state.slice(1, 0, 2), 1, {0, 1}, 0);
    }
    bias = (both.select(1, 0) + of_state).flatten();
  }
  const auto first = [&](size_t index) {
    return call.has(index) ? swapped(input(index))
                           : filled_constant({directions, x.size(1), hidden}, 0);
  };
  const Tensor gates = linear(x, input(kWeight).reshape({sums, x.size(2)}), bias)
                           .reshape({x.size(0), x.size(1), directions, how.gates(), hidden});
  const std::vector<Tensor> results = apply_all(
      std::make_shared<RecurrentOp>(how),
      {gates, input(kRecurrence).reshape({directions, how.gates(), hidden, hidden}), first(kState),
       first(kCellState), extra, call.has(kLengths) ? call.typed(kLengths, DType::i32) : Tensor()},
      {});
  return std::vector{batch_first ? swapped(results[0]) : results[0].transpose(1, 2),
                     swapped(results[1]), swapped(results[2])};
}

using enum Operator::Takes;

// The alphas and betas bear only on activations that are not supported.
constexpr Operator kRecurrentOperators[] = {
    {"GRU", recurrent_layer<Cell::gru>, 7, floats, 6,
     "activation_alpha activation_beta activations clip direction hidden_size layout "
     "linear_before_reset",
     2},
    {"LSTM", recurrent_layer<Cell::lstm>, 7, floats, 8,
     "activation_alpha activation_beta activations clip direction hidden_size input_forget layout",
     3},
    {"RNN", recurrent_layer<Cell::rnn>, 7, floats, 6,
     "activation_alpha activation_beta activations clip direction hidden_size layout", 2},
};

}  // namespace

std::span<const Operator> recurrent_operators() { return kRecurrentOperators; }

}  // namespace tenscope::detail::onnx
