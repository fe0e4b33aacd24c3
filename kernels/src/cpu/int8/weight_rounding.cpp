// From float weights to i8. It is plain C++, so that every CPU makes the same model.
#include <cmath>

#include "cpu/algorithms.hpp"

namespace tenscope::detail::cpu {
namespace {

// Without their signs, floats are ordered as their bits are.
uint32_t magnitude_bits(float value) { return std::bit_cast<uint32_t>(value) & 0x7FFF'FFFF; }

// Of the sums of two channels' weights, each channel having `taps`.
uint32_t largest_pair_bits(std::span<const float> weights, size_t taps) {
  uint32_t top = 0;
  for (size_t tap = 0; tap < taps; ++tap) {
    for (size_t i = tap; i + taps < weights.size(); i += 2 * taps)
      top = std::max(top, magnitude_bits(weights[i] + weights[i + taps]));
  }
  return top;
}

// NaN if a weight is not finite. A pair that sums to 127 steps is at most 128 once rounded.
float scale_for_weights(std::span<const float> weights, size_t taps, bool bounded_pairs) {
  uint32_t top = bounded_pairs ? largest_pair_bits(weights, taps) : 0;
  for (const float weight : weights) top = std::max(top, magnitude_bits(weight));
  const auto largest = std::bit_cast<float>(top);
  if (!std::isfinite(largest)) return std::numeric_limits<float>::quiet_NaN();
  return largest < 0x1p-100F ? 1 : largest / 127;
}

void round_weights(std::span<const float> weights, float scale, int8_t* out) {
  // The sum's lowest bits are the quotient, rounded.
  constexpr float kRounder = 0x1.8p23F;
  for (size_t i = 0; i < weights.size(); ++i) {
    out[i] = static_cast<int8_t>(std::bit_cast<uint32_t>(weights[i] / scale + kRounder));
  }
}

// Neighbouring pixels are alike, so the errors of a window's taps act mostly through their sum. The
// taps that were nearest to a tie are rounded the other way, until that sum is within half a step.
void balance_window(const float* weights, float scale, std::span<int8_t> values) {
  const auto lost = [&](size_t i) { return weights[i] / scale - static_cast<float>(values[i]); };
  float total = 0;
  for (size_t i = 0; i < values.size(); ++i) total += lost(i);
  const float step = total > 0 ? 1 : -1;
  while (total * step > 0.5F) {
    total -= step;
    size_t nearest = 0;
    for (size_t i = 1; i < values.size(); ++i) {
      if (lost(i) * step > lost(nearest) * step) nearest = i;
    }
    // Each stays well within a step of its weight, so within 127, and a bounded pair within 128.
    if (lost(nearest) * step < 0.01F) return;
    values[nearest] = static_cast<int8_t>(values[nearest] + static_cast<int>(step));
  }
}

Kernel build_quantize_weight(const QuantizeWeightOp& op, Operands& operands,
                             const Target& /*target*/) {
  operands.require_row_major(0);
  operands.require_row_major(1);
  const Shape shape = operands.inputs[0].shape();
  const int64_t depth = shape.elements() / shape[0];
  const int64_t taps = depth / shape[1];
  const int64_t groups =
      operands.inputs[1].defined() ? operands.inputs[1].elements() / shape[1] : 0;
  const auto run = [=, bounded = op.bounded_pairs](const Launch& launch) {
    for_each_item(launch, shape[0], depth, [&](int64_t column) {
      const std::span weights(launch.input(0) + column * depth, depth);
      int8_t* values = launch.output<int8_t>() + column * depth;
      const float scale = launch.output(1)[column] = scale_for_weights(weights, taps, bounded);
      round_weights(weights, scale, values);
      for (int64_t i = 0; taps > 1 && i < depth; i += taps) {
        balance_window(&weights[i], scale, {values + i, values + i + taps});
      }
      // Each product is exact in double, so fusing it with the sum changes nothing.
      double error = 0;
      for (int64_t c = 0; groups > 0 && c < shape[1]; ++c) {
        const double mean = launch.input(1)[column / (shape[0] / groups) * shape[1] + c];
        double lost = 0;
        for (int64_t i = c * taps; i < (c + 1) * taps; ++i)
          lost += weights[i] - double{scale} * values[i];
        error += mean * static_cast<float>(lost);
      }
      launch.output(2)[column] = static_cast<float>(error);
    });
  };
  return {run, row_major(shape.rank())};
}

}  // namespace

void add_weight_rounding(Algorithms& table) {
  table.add<QuantizeWeightOp>({"scalar", build_quantize_weight});
}

}  // namespace tenscope::detail::cpu
