// A step of a recurrent layer. An item is one unit of the state, [directions, batch, hidden].
#pragma once

#include "cuda/elements/index.hpp"
#include "tenscope/detail/ops/recurrent.hpp"

namespace tenscope::detail::cuda {

struct RecurrentStep {
  /// A GRU that resets its state does so in a launch of its own, since each unit reads all of that.
  enum class Phase : uint8_t { start, reset, advance, finish };
  Recurrence how;
  Phase phase = Phase::start;
  /// How many steps have been taken.
  int64_t done = 0;
  int64_t steps = 0, directions = 1;
  Divisor batch, hidden;
  /// Four times the items: the state before even and odd steps, the cell, and the reset state.
  float* scratch = nullptr;
  /// As a `RecurrentOp` has them, all dense.
  Destination out[3];
  Source in[6];

  constexpr int64_t items() const { return directions * batch.value() * hidden.value(); }
};

using RecurrentKernels = KernelList<RecurrentStep>;

#ifdef __CUDACC__

TENSCOPE_DEVICE void run(const RecurrentStep& step, General form, int64_t item) {
  using enum RecurrentOp::Input;
  using Cell = Recurrence::Cell;
  using Phase = RecurrentStep::Phase;
  const Recurrence& how = step.how;
  float* const before = step.scratch + step.done % 2 * step.items();
  float* const after = step.scratch + (1 - step.done % 2) * step.items();
  float* const cells = step.scratch + 2 * step.items();
  float* const reset = step.scratch + 3 * step.items();
  if (step.phase == Phase::start) {
    before[item] = load_one(form, step.in[kState], item);
    cells[item] = load_one(form, step.in[kCell], item);
    return;
  }
  if (step.phase == Phase::finish) {
    store(form, step.out[1], item, {before[item]});
    return store(form, step.out[2], item, {cells[item]});
  }

  const int64_t n = step.hidden.value();
  int64_t direction = item;
  const int64_t unit = step.hidden.split(direction);
  const int64_t sequence = step.batch.split(direction);
  const int64_t time = how.reverse || direction == 1 ? step.steps - 1 - step.done : step.done;
  const int64_t row = (time * step.batch.value() + sequence) * step.directions + direction;
  const auto given = [&](int64_t gate) {
    return load_one(form, step.in[kGates], (row * how.gates() + gate) * n + unit);
  };
  const auto product = [&](const float* state, int64_t gate) {
    const int64_t first = ((direction * how.gates() + gate) * n + unit) * n;
    float sum = 0;
#pragma unroll 1
    for (int64_t k = 0; k < n; ++k) {
      sum += load_one(form, step.in[kWeight], first + k) * state[item - unit + k];
    }
    return sum;
  };
  const auto extra = [&](int64_t part, int64_t parts) {
    const Source& all = step.in[kExtra];
    return all.data != nullptr ? load_one(form, all, (direction * parts + part) * n + unit) : 0;
  };
  const auto bounded = [&](Activation activation, float x) {
    return activated(activation, x > how.clip ? how.clip : x < -how.clip ? -how.clip : x);
  };
  const auto gate = [&](int64_t which, float more = 0) {
    return bounded(how.of_gates, given(which) + product(before, which) + more);
  };

  if (step.phase == Phase::reset) {
    reset[item] = gate(1) * before[item];
    return;
  }
  if (step.in[kLengths].data != nullptr && time >= load_integer(step.in[kLengths], sequence)) {
    after[item] = before[item];
    return store(form, step.out[0], row * n + unit, {0});
  }
  const float cell = cells[item];
  float state = gate(0, how.cell == Cell::lstm ? extra(0, 3) * cell : 0);
  if (how.cell == Cell::gru) {
    float value = product(how.linear_before_reset ? before : reset, 2) + extra(0, 1);
    if (how.linear_before_reset) value *= gate(1);
    state = (1 - state) * bounded(how.of_value, value + given(2)) + state * before[item];
  } else if (how.cell == Cell::lstm) {
    const float next = gate(2, extra(2, 3) * cell) * cell +
                       state * bounded(how.of_value, given(3) + product(before, 3));
    cells[item] = next;
    state = gate(1, extra(1, 3) * next) * activated(how.of_result, next);
  }
  after[item] = state;
  store(form, step.out[0], row * n + unit, {state});
}

#endif

}  // namespace tenscope::detail::cuda
