// The part of a recurrent layer that must go step by step.
#pragma once

#include <limits>

#include "tenscope/detail/ops/elementwise.hpp"

namespace tenscope::detail {

/// Gates are in ONNX's order: input, output, forget and cell; or update, reset and hidden.
struct Recurrence {
  enum class Cell : uint8_t { rnn, gru, lstm };
  Cell cell = Cell::rnn;
  /// The second of two directions always runs backwards, and one alone does if this is set.
  bool reverse = false;
  /// Whether a GRU resets the product of its state, and not the state before the product.
  bool linear_before_reset = false;
  /// The bound on what an activation takes, but for an LSTM's last.
  float clip = std::numeric_limits<float>::infinity();
  /// For the gates, for the new value, and for an LSTM's result. A plain cell has only the first.
  Activation of_gates = Activation::sigmoid;
  Activation of_value = Activation::tanh;
  Activation of_result = Activation::tanh;

  constexpr int64_t gates() const { return cell == Cell::lstm ? 4 : cell == Cell::gru ? 3 : 1; }
};

/// Results: the state after each step, [steps, batch, directions, hidden], then the last state and
/// the last cell, each [directions, batch, hidden]. Past a sequence's length the first holds zeros.
struct RecurrentOp final : Op {
  enum Input : uint8_t {
    /// [steps, batch, directions, gates, hidden]: the input's products, with the biases.
    kGates,
    /// [directions, gates, hidden, hidden]
    kWeight,
    /// [directions, batch, hidden]. The cell is read only by an LSTM.
    kState,
    kCell,
    /// Optional. [directions, 3, hidden] peepholes of an LSTM, or a GRU's [directions, 1, hidden]
    /// bias that is reset with the product.
    kExtra,
    /// Optional. i32 [batch], which are clamped to the steps.
    kLengths,
  };
  explicit RecurrentOp(const Recurrence& value) : how(value) {}
  Recurrence how;

  std::string_view kind() const override;
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

}  // namespace tenscope::detail
