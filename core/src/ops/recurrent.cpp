#include "tenscope/detail/ops/recurrent.hpp"

#include "ops/checks.hpp"

namespace tenscope::detail {

std::string_view RecurrentOp::kind() const {
  constexpr std::array kKinds = {"rnn", "gru", "lstm"};
  return kKinds.at(static_cast<size_t>(how.cell));
}

ResultTypes RecurrentOp::infer(Inputs inputs) const {
  require_rank(kind(), "the gates", inputs[kGates], 5, "[steps, batch, directions, gates, hidden]");
  const Shape& gates = inputs[kGates].shape();
  if (gates[0] == 0) reject(kind(), "the sequence has no steps");
  if (gates[3] != how.gates()) reject(kind(), "there are {} gates, not {}", gates[3], how.gates());
  const TensorType state{inputs[kGates].dtype(), {gates[2], gates[1], gates[4]}};
  require_shape(kind(), "the weight", inputs[kWeight], {gates[2], how.gates(), gates[4], gates[4]});
  require_shape(kind(), "the first state", inputs[kState], state.shape);
  require_shape(kind(), "the first cell", inputs[kCell], state.shape);
  if (inputs[kLengths].defined())
    require_shape(kind(), "the lengths", inputs[kLengths], {gates[1]});
  return {TensorType{state.dtype, {gates[0], gates[1], gates[2], gates[4]}}, state, state};
}

// Each gate has a sum and an activation, and about one product and sum beside them.
Cost RecurrentOp::cost(Inputs inputs, const Shape& output) const {
  const int64_t gates = inputs[kGates].elements();
  return {saturating_product(gates, output[3]), gates * (3 + activation_flops(how.of_gates))};
}

std::string RecurrentOp::attributes() const {
  return fmt::format("{} {} {} {} {} {}", how.reverse, how.linear_before_reset, how.clip,
                     static_cast<int>(how.of_gates), static_cast<int>(how.of_value),
                     static_cast<int>(how.of_result));
}

}  // namespace tenscope::detail
