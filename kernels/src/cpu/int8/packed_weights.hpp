// The one buffer in which an int8 product finds its weights, their sums and scales, and its bias.
#pragma once

#include "cpu/algorithms.hpp"

namespace tenscope::detail::cpu {

/// For each batch: the sum, the scale and the bias of each column, then the panels. The weights in
/// them have had their zero points taken off.
struct PackedWeights {
  /// What a segment of a row of A is.
  enum class Segment : uint8_t { window_line, tap, winograd_position };

  /// `weight` is [batches, columns, window height, window width, channels of a group].
  PackedWeights(const Shape& weight, Segment kind, int64_t groups, const Int8Format& format,
                const Int8Kernels& kernels);

  int64_t panels() const { return divide_up(columns, width); }
  int64_t step_bytes() const { return width * values_per_word * weight_bytes; }
  int64_t panel_bytes() const { return segments * words * step_bytes(); }
  int64_t header_bytes() const { return 3 * header_columns() * kWordBytes; }
  int64_t header_columns() const { return round_up(columns, kInt8BlockColumns); }
  int64_t batch_bytes() const { return header_bytes() + round_up(panels() * panel_bytes(), 64); }
  /// With groups, a panel multiplies only the channels that its columns need, from this one on.
  int64_t first_channel(int64_t panel) const {
    return panel * width / group_columns * group_channels;
  }

  struct View {
    const int32_t* sums;
    const float* scales;
    const float* biases;
    const std::byte* panels;
  };
  View in(const Launch& launch, int64_t batch = 0) const;

  Segment segment;
  int64_t columns;
  int64_t group_columns;
  int64_t group_channels;
  int64_t values_per_word;
  int64_t weight_bytes;
  /// The columns of a panel.
  int64_t width;
  int64_t segments;
  /// Of a segment.
  int64_t words;
};

/// A convolution's weight, with the batch axis that `PackedWeights` wants before its own.
inline Tensor as_one_batch(const Tensor& weight) {
  return weight.expand({1, weight.size(0), weight.size(1), weight.size(2), weight.size(3)});
}

/// The fastest format that is known to be exact for the weight less its zero point.
const Int8Format& format_for(const Int8ProductOp& op, const Operands& operands,
                             const Int8Kernels& kernels);

/// Replaces an `Int8ProductOp`'s weight, shaped as above, by the buffer, and drops the operands
/// that went into it.
void pack_weights(Operands& operands, const PackedWeights& layout);

}  // namespace tenscope::detail::cpu
