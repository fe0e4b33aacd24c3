// Recurrent layers. A task takes one direction of some sequences through all the steps.
#include "tenscope/detail/ops/recurrent.hpp"

#include "cpu/algorithms.hpp"
#include "cpu/simd/pack.hpp"

namespace tenscope::detail::cpu {
namespace {

class Recurrent {
 public:
  Recurrent(const Recurrence& how, const Shape& result, const Target& target)
      : simd_(target.simd),
        how_(how),
        steps_(result[0]),
        batch_(result[1]),
        directions_(result[2]),
        hidden_(result[3]),
        // Each step reads one direction's weights again.
        row_streams_(
            simd_.tuning.row_streams(how.gates() * hidden_ * hidden_ * int64_t{sizeof(float)}, 1)),
        sequences_(batch_, 1, divide_up(target.threads, directions_)),
        sums_(scratch_.add<float>(sequences_.largest() * how.gates() * hidden_, target.threads)),
        reset_(scratch_.add<float>(sequences_.largest() * hidden_, target.threads)) {}

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const Launch& launch) const {
    parallel_for(launch, directions_ * sequences_.parts(), [&](int64_t task, int worker) {
      const int64_t direction = task / sequences_.parts();
      const Range sequences = sequences_[task % sequences_.parts()];
      const int64_t first = (direction * batch_ + sequences.begin) * hidden_;
      const Lane lane{launch,
                      direction,
                      sequences,
                      launch.output(1) + first,
                      launch.output(2) + first,
                      sums_.in(launch, worker),
                      reset_.in(launch, worker)};
      std::copy_n(launch.input(RecurrentOp::kState) + first, sequences.size() * hidden_,
                  lane.state);
      std::copy_n(launch.input(RecurrentOp::kCell) + first, sequences.size() * hidden_, lane.cell);
      for (int64_t i = 0; i < steps_; ++i) {
        run_step(lane, how_.reverse || direction == 1 ? steps_ - 1 - i : i);
      }
    });
  }

 private:
  using Cell = Recurrence::Cell;

  /// A task's rows.
  struct Lane {
    const Launch& launch;
    int64_t direction;
    Range sequences;
    float* state;
    float* cell;
    float* sums;
    float* reset;
  };

  void multiply(const Lane& lane, const float* by, int64_t gate) const {
    const int64_t matrix = lane.direction * how_.gates() + gate;
    simd_.gemm({.rows = lane.sequences.size(),
                .columns = hidden_,
                .length = hidden_,
                .a = by,
                .a_stride = hidden_,
                .panels = lane.launch.input(RecurrentOp::kWeight) +
                          matrix * Packing(simd_).padded(hidden_) * hidden_,
                .panel_stride = hidden_ * simd_.panel_width,
                .row_streams = row_streams_,
                .out = lane.sums + gate * hidden_,
                .out_stride = how_.gates() * hidden_});
  }

  void add(float* sums, const float* terms, int64_t gates = 1) const {
    simd_.rows.arithmetic(Arithmetic::add, {sums}, {terms}, row_at(sums, gates * hidden_));
  }

  void add_product(float* sums, const float* a, const float* b) const {
    for (int64_t i = 0; b != nullptr && i < hidden_; ++i) sums[i] += a[i] * b[i];
  }

  void activate(Activation activation, float* sums, int64_t gates = 1) const {
    const std::span<float> row = row_at(sums, gates * hidden_);
    if (how_.clip != INFINITY) {
      for (float& sum : row) sum = std::max(std::min(sum, how_.clip), -how_.clip);
    }
    simd_.rows.activate(activation, sums, row);
  }

  void run_step(const Lane& lane, int64_t step) const {
    const bool resets_state = how_.cell == Cell::gru && !how_.linear_before_reset;
    const int64_t at_once = resets_state ? 2 : how_.gates();
    // Back and forth, so that the weights that were read last are still in L2.
    for (int64_t i = 0; i < at_once; ++i)
      multiply(lane, lane.state, step % 2 ? at_once - 1 - i : i);
    const auto place = [&](int64_t row) {
      return ((step * batch_ + lane.sequences.begin + row) * directions_ + lane.direction) *
             hidden_;
    };
    const auto given = [&](int64_t row) {
      return lane.launch.input(RecurrentOp::kGates) + place(row) * how_.gates();
    };
    for (int64_t row = 0; how_.cell == Cell::gru && row < lane.sequences.size(); ++row) {
      float* sums = lane.sums + row * 3 * hidden_;
      add(sums, given(row), 2);
      activate(how_.of_gates, sums, 2);
      simd_.rows.arithmetic(Arithmetic::multiply, {sums + hidden_}, {lane.state + row * hidden_},
                            row_at(lane.reset + row * hidden_, resets_state ? hidden_ : 0));
    }
    if (resets_state) multiply(lane, lane.reset, 2);
    const auto* lengths = lane.launch.input<int32_t>(RecurrentOp::kLengths);
    for (int64_t row = 0; row < lane.sequences.size(); ++row) {
      float* out = lane.launch.output() + place(row);
      if (lengths != nullptr && step >= lengths[lane.sequences.begin + row]) {
        std::fill_n(out, hidden_, 0.0F);
        continue;
      }
      update(lane, row, given(row));
      std::copy_n(lane.state + row * hidden_, hidden_, out);
    }
  }

  void update(const Lane& lane, int64_t row, const float* given) const {
    const int64_t n = hidden_;
    float* sums = lane.sums + row * how_.gates() * n;
    float* state = lane.state + row * n;
    const auto extra = [&](int64_t part, int64_t parts) {
      const float* all = lane.launch.input(RecurrentOp::kExtra);
      return all != nullptr ? all + (lane.direction * parts + part) * n : nullptr;
    };
    if (how_.cell == Cell::rnn) {
      add(sums, given);
      activate(how_.of_gates, sums);
      std::copy_n(sums, n, state);
    } else if (how_.cell == Cell::gru) {
      float* value = sums + 2 * n;
      if (extra(0, 1) != nullptr) add(value, extra(0, 1));
      for (int64_t i = 0; how_.linear_before_reset && i < n; ++i) value[i] *= sums[n + i];
      add(value, given + 2 * n);
      activate(how_.of_value, value);
      for (int64_t i = 0; i < n; ++i) state[i] = (1 - sums[i]) * value[i] + sums[i] * state[i];
    } else {
      float* cell = lane.cell + row * n;
      add(sums, given, 4);
      for (const int64_t gate : {0, 2}) {
        add_product(sums + gate * n, cell, extra(gate, 3));
        activate(how_.of_gates, sums + gate * n);
      }
      activate(how_.of_value, sums + 3 * n);
      for (int64_t i = 0; i < n; ++i)
        cell[i] = sums[2 * n + i] * cell[i] + sums[i] * sums[3 * n + i];
      add_product(sums + n, cell, extra(1, 3));
      activate(how_.of_gates, sums + n);
      simd_.rows.activate(how_.of_result, cell, row_at(state, n));
      simd_.rows.arithmetic(Arithmetic::multiply, {state}, {sums + n}, row_at(state, n));
    }
  }

  const SimdKernels& simd_;
  Recurrence how_;
  int64_t steps_, batch_, directions_, hidden_;
  RowStreams row_streams_;
  Split sequences_;
  ScratchLayout scratch_;
  ScratchLayout::Array<float> sums_, reset_;
};

Kernel build_recurrent(const RecurrentOp& op, Operands& operands, const Target& target) {
  const Shape& result = operands.output().shape;
  Tensor& weight = operands.inputs[RecurrentOp::kWeight];
  weight = weight.reshape({-1, result[3], result[3]}, operands.where);
  operands.transform(RecurrentOp::kWeight, make_pack_op(target.simd));
  for (size_t i = 0; i < operands.inputs.size(); ++i) {
    operands.require_row_major(i, i == RecurrentOp::kLengths ? DType::i32 : DType::f32);
  }
  const Recurrent run(op.how, result, target);
  return {run, row_major(4), run.scratch_bytes()};
}

}  // namespace

void add_recurrent(Algorithms& table) {
  table.add<RecurrentOp>({"packed_cells", build_recurrent, Accepts::numbers});
}

}  // namespace tenscope::detail::cpu
